#include "sink/targets/mongodb/task_session.hpp"

#include "cli/terminal.hpp"
#include "mongo/catalog.hpp"
#include "mongo/cursor.hpp"
#include "sink/target.hpp"
#include "sink/targets/lock_wait.hpp"

namespace millrace::sink::mdb {
namespace {

using bson::Builder;

constexpr auto kUsualTransactionLifetime = std::chrono::seconds(60);

bson::OwnedDocument read_task(mongo::Client& client, const std::string& task) {
  mongo::Cursor cursor(client, kOwnDatabase,
                       Builder().add("find", "tasks").begin("filter").add("_id", task).finish());
  return bson::OwnedDocument(cursor.next().value_or(bson::Document()));
}

TaskState state_in(bson::Document task) {
  return task["state"] ? TaskState::decode(task["state"].text()) : TaskState();
}

// Whether the application of this name has a connection whose entry in $currentOp meets `condition`. A user
// needs no privilege to see its own.
bool is_connected(mongo::Client& client, bson::Value application, bson::Document condition = {}) {
  if (!application) return false;
  Builder query;
  query.add("aggregate", 1).begin("cursor").end().begin_array("pipeline");
  query.begin().begin("$currentOp").add("idleConnections", true).add("idleSessions", false);
  query.add("localOps", true).end().end();
  query.begin().begin("$match").add("appName", application);
  for (const bson::Field& field : condition) query.add(field.name, field.value);
  return mongo::Cursor(client, "admin", query.finish()).next().has_value();
}

// A killed client's transaction would keep its documents locked for up to a minute.
void end_session(mongo::Client& client, bson::Document task) {
  if (task["session"])
    client.run("admin", Builder().begin_array("killSessions").add("", task["session"]).finish());
}

sys::Duration transaction_lifetime(mongo::Client& client) try {
  constexpr std::string_view kName = "transactionLifetimeLimitSeconds";
  return std::chrono::seconds(
      client.run("admin", Builder().add("getParameter", 1).add(kName, 1).finish())[kName].integer());
} catch (const mongo::Error&) {
  return kUsualTransactionLifetime;  // Few users may read the setting.
}

}  // namespace

// A copy can go on only from exactly the stored position, so a killed run's last commit must end first.
TaskState peek_state(mongo::Client& client, const std::string& task) {
  const bson::OwnedDocument found = read_task(client, task);
  if (TaskState state = state_in(found); !state.has_unfinished_copy()) return state;
  const bson::OwnedDocument is_committing =
      Builder().begin("command.commitTransaction").add("$exists", true).finish();
  sys::keep_trying(kLockTimeout, [&] { return !is_connected(client, found["owner"], is_committing); });
  return state_in(read_task(client, task));
}

bool is_task_running(mongo::Client& client, const std::string& task) {
  return is_connected(client, read_task(client, task)["owner"]);
}

std::vector<std::string> read_recopies(mongo::Client& client, const std::string& task) {
  mongo::Cursor cursor(client, kOwnDatabase,
                       Builder().add("find", "recopies").begin("filter").add("_id", task).finish());
  std::vector<std::string> globs;
  const bson::Document found = cursor.next().value_or(bson::Document());
  for (const bson::Field& glob : found["globs"].fields()) globs.emplace_back(glob.value.text());
  return globs;
}

void set_recopy(mongo::Client& client, const std::string& task, const std::string& glob, bool is_wanted) {
  Builder command;
  command.add("update", "recopies")
      .begin_array("updates")
      .begin()
      .add("upsert", true)
      .begin("q")
      .add("_id", task)
      .end();
  command.begin("u").begin(is_wanted ? "$addToSet" : "$pull").add("globs", glob).end().end().end().end();
  client.run(kOwnDatabase, durable(std::move(command)));
}

bson::OwnedDocument durable(Builder command) {
  return command.begin("writeConcern").add("w", "majority").finish();
}

void require_transactions(const mongo::Client& client) {
  if (!client.is_standalone()) return;
  sys::fail(
      "{} is a standalone server, which has no transactions; start it with --replSet and run rs.initiate(), "
      "which makes it a replica set of one",
      client.url().text);
}

TaskSession::TaskSession(const mongo::Url& url, const TargetOptions& options, std::string owner)
    : task_(options.task), owner_(std::move(owner)), outside_(url, owner_), inside_(url, owner_) {
  require_transactions(outside_);
  const sys::Time since = sys::now();
  for (bool is_first = true; !sys::keep_trying(kLockTimeout, [this] { return try_lock(); });
       is_first = false) {
    // A running row-sink uses one of its connections at a time. Of a killed one, the server keeps only those
    // on which it has yet to finish a command, such as the build of an index.
    const bson::OwnedDocument found = read_task(outside_, task_);
    if (is_connected(outside_, found["owner"], Builder().add("active", false).finish()))
      fail_task_locked(task_);
    end_session(outside_, found);
    if (is_first) cli::say("waiting for the target to finish what an earlier row-sink began");
    if (options.stops_waiting(sys::now() - since))
      sys::fail(
          "stopped waiting for a command of an earlier row-sink; the same line will resume once it has "
          "ended");
  }
}

bool TaskSession::try_lock() {
  const bson::OwnedDocument found = read_task(outside_, task_);
  if (found["owner"].text() != owner_ && is_connected(outside_, found["owner"])) return false;
  end_session(outside_, found);
  // A transaction that spans shards may create no collection.
  if (found.get().empty() && !mongo::read_collection_spec(outside_, {kOwnDatabase, "collections"}))
    outside_.run(kOwnDatabase, Builder().add("create", "collections").finish());
  Builder claim;
  claim.add("findAndModify", "tasks").add("upsert", true).add("new", true);
  claim.begin("query")
      .add("_id", task_)
      .add("session", found["session"] ? found["session"] : bson::Value{bson::Type::null})
      .end();
  claim.begin("update").begin("$set").add("owner", owner_).add("session", inside_.session_id()).end().end();
  try {
    state_ = state_in(outside_.run(kOwnDatabase, durable(std::move(claim)))["value"].fields());
    return true;
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::Code::duplicate_key) throw;
    return false;  // Another row-sink has claimed the task since it was read.
  }
}

mongo::Client& TaskSession::transaction() {
  if (!began_) {
    inside_.begin();
    began_ = sys::now();
  }
  return inside_;
}

void TaskSession::run_durably(const std::string& db, Builder command) {
  if (!untimed_) untimed_.emplace(mongo::without_timeout(outside_.url()), owner_);
  untimed_->run(db, durable(std::move(command)));
}

void TaskSession::commit(const TaskState& state) {
  Builder save;
  save.add("update", "tasks").begin_array("updates").begin();
  save.begin("q").add("_id", task_).add("session", inside_.session_id()).end();
  save.begin("u").begin("$set").add("state", state.encode()).add("position", state.position);
  if (transaction().run(kOwnDatabase, save.finish())["n"].integer() != 1)
    sys::fail("another row-sink has taken over the task {}, or its document in millrace.tasks was removed",
              task_);
  // A commit that fails in any other way may yet have happened, however long it took.
  began_.reset();
  try {
    inside_.commit();
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::Code::transaction_too_large_for_cache) throw;
    throw TooLarge(error.what());
  }
}

void TaskSession::rollback() {
  inside_.abort();
  began_.reset();
}

bool TaskSession::has_outgrown_server(const mongo::Error& error) {
  if (!began_) return false;
  if (error.code() == mongo::Code::transaction_too_large_for_cache) return true;
  return error.is_transient() && error.code() != mongo::Code::none &&
         sys::now() - *began_ >= transaction_lifetime(outside_);
}

}  // namespace millrace::sink::mdb

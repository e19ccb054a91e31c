// A store for many hosts. Each record is the string at govern:KIND:NAME. An update is WATCH, MULTI and EXEC,
// repeated if someone else wrote first, so the mechanisms run here and the server runs no script.

#include <fcntl.h>
#include <hiredis/hiredis.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "govern/store/format.hpp"
#include "govern/store/kinds.hpp"
#include "sys/backoff.hpp"
#include "sys/clock.hpp"
#include "sys/host.hpp"
#include "sys/text.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr timeval kPatience{3, 0};
constexpr Duration kContentionPatience = 30s;

// The errors of a server that is there, but cannot serve for now.
constexpr std::string_view kPassingErrors[] = {
    "LOADING", "BUSY", "READONLY", "MASTERDOWN", "OOM", "MISCONF", "NOREPLICAS", "ERR max number of clients"};

using Words = std::vector<std::string>;
using Reply = std::unique_ptr<redisReply, decltype([](redisReply* reply) { freeReplyObject(reply); })>;
using Context = std::unique_ptr<redisContext, decltype([](redisContext* context) { redisFree(context); })>;

// The server closed the connection, as it does with idle ones and when it restarts.
class Hangup : public Outage {
 public:
  using Outage::Outage;
};

std::string_view text_of(const redisReply& reply) {
  return {reply.str, reply.str == nullptr ? 0 : reply.len};
}
std::span<redisReply*> parts_of(const redisReply& reply) { return {reply.element, reply.elements}; }
std::string prefix_of(Kind kind) { return fmt::format("govern:{}:", name_of(kind)); }

// A field of the reply to INFO. Empty if there is none.
std::string_view info_field(const redisReply& info, std::string_view name) {
  const std::string_view text = text_of(info);
  const std::size_t line = text.find(fmt::format("\n{}:", name));
  if (line == text.npos) return {};
  const std::string_view rest = text.substr(line + name.size() + 2);
  return rest.substr(0, rest.find('\r'));
}

class RedisStore final : public Store {
 public:
  explicit RedisStore(RedisUrl url) : url_(std::move(url)) {}

  void update(std::span<const Key> keys, const Change& change) override {
    constexpr sys::Backoff kBackoff{1ms, 100ms};
    const auto deadline = sys::now() + kContentionPatience;
    for (std::uint64_t conflicts = 1; !try_update(keys, change); ++conflicts) {
      if (sys::now() > deadline) throw StoreError(about("too many callers share a name"));
      std::this_thread::sleep_for(kBackoff.pause(conflicts, sys::random_bits()));
    }
  }

  std::vector<std::string> list(Kind kind) override {
    const std::lock_guard one_thread(mutex_);
    const std::string prefix = prefix_of(kind);
    std::vector<std::string> names;
    std::string cursor = "0";
    do {
      const auto replies = ask({{"SCAN", cursor, "MATCH", prefix + "*", "COUNT", "1000"}});
      const auto page = expect_parts(*replies.front(), 2);
      cursor = text_of(*page[0]);
      for (const redisReply* key : parts_of(*page[1]))
        names.emplace_back(text_of(*key).substr(prefix.size()));
    } while (cursor != "0");
    // SCAN may give a key twice.
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
  }

  std::optional<Duration> lease_time() const override { return url_.lease; }

 private:
  std::string about(std::string_view trouble) const {
    return fmt::format("{}: {}", url_.describe(), trouble);
  }

  bool try_update(std::span<const Key> keys, const Change& change) {
    const std::lock_guard one_thread(mutex_);
    Transaction transaction = read(keys);
    const auto before = transaction.entries;
    change(transaction);

    std::vector<Words> commands{{"MULTI"}};
    for (std::size_t n = 0; n < keys.size(); ++n) {
      const std::optional<Entry>& entry = transaction.entries[n];
      if (entry == before[n]) continue;
      const std::string key = prefix_of(keys[n].kind) + keys[n].name;
      commands.push_back(entry ? Words{"SET", key, seal(keys[n], *entry)} : Words{"DEL", key});
      if (!entry || entry->expires == kNever) continue;
      const auto expires = std::chrono::ceil<std::chrono::milliseconds>(entry->expires);
      commands.push_back({"PEXPIREAT", key, std::to_string(expires.count())});
    }
    if (commands.size() == 1) return true;
    commands.push_back({"EXEC"});
    const auto replies = exchange(commands);
    for (const redisReply* result : parts_of(*replies.back())) check(*result);
    return replies.back()->type != REDIS_REPLY_NIL;
  }

  Transaction read(std::span<const Key> keys) {
    Words watch{"WATCH"};
    for (const Key& key : keys) watch.push_back(prefix_of(key.kind) + key.name);
    Words get = watch;
    get.front() = "MGET";
    const auto replies = ask(
        {{"UNWATCH"}, watch, get, {"TIME"}, {"INFO", "server"}, {"INFO", "replication"}, {"INFO", "memory"}});
    const redisReply& server = *replies[4];
    const redisReply& replication = *replies[5];
    require_no_eviction(*replies[6]);
    if (info_field(replication, "role") == "slave") throw Outage(about("it is a replica: name its master"));

    Transaction transaction{.keys = keys};
    const auto time = expect_parts(*replies[3], 2);
    const auto number = [](const redisReply* part) {
      return sys::to_number<long>(text_of(*part)).value_or(0);
    };
    transaction.now = number(time[0]) * 1s + number(time[1]) * 1us;
    // The first id changes with a restart, and the second when a replica is promoted.
    transaction.server =
        fmt::format("{}/{}", info_field(server, "run_id"), info_field(replication, "master_replid2"));
    const bool was_promoted = info_field(replication, "second_repl_offset") != "-1";
    const long uptime = sys::to_number<long>(info_field(server, "uptime_in_seconds")).value_or(0);
    transaction.server_started = transaction.now - std::max(uptime - 1, 0L) * 1s;
    transaction.intact_since = [this, was_promoted, started = transaction.server_started,
                                now = transaction.now] {
      return was_promoted || was_flushed() ? now : started;
    };
    const auto values = expect_parts(*replies[2], keys.size());
    for (std::size_t n = 0; n < keys.size(); ++n) {
      auto record = values[n]->type == REDIS_REPLY_NIL ? std::nullopt
                                                       : unseal(text_of(*values[n]), keys[n].kind,
                                                                transaction.now, about(escape(get[n + 1])));
      transaction.entries.push_back(record ? std::optional(std::move(record->entry)) : std::nullopt);
    }
    return transaction;
  }

  // The volatile-* policies count too, since the records of locks have an expiry.
  void require_no_eviction(const redisReply& memory) const {
    const std::string_view policy = info_field(memory, "maxmemory_policy");
    if (policy.empty() || policy == "noeviction" || info_field(memory, "maxmemory") == "0") return;
    throw StoreError(about(fmt::format(
        "its maxmemory-policy is {}, so it may evict a lock: set noeviction, or use another server",
        policy)));
  }

  bool was_flushed() {
    const auto replies = exchange({{"INFO", "commandstats"}});
    const auto was_called = [&](const char* name) { return !info_field(*replies.front(), name).empty(); };
    return was_called("cmdstat_flushall") || was_called("cmdstat_flushdb") || was_called("cmdstat_swapdb");
  }

  // For commands that change nothing, and so may be repeated on a new connection.
  std::vector<Reply> ask(const std::vector<Words>& commands) {
    try {
      if (context_) return exchange(commands);
    } catch (const Hangup&) {
      // Connecting tells whether the server itself is gone.
    }
    connect();
    return exchange(commands);
  }

  void connect() {
    Context context(redisConnectWithTimeout(url_.host.c_str(), url_.port, kPatience));
    if (!context) throw std::bad_alloc();
    if (context->err != 0 || redisSetTimeout(context.get(), kPatience) != REDIS_OK) {
      throw Outage(about(context->errstr));
    }
    if (::fcntl(context->fd, F_SETFD, FD_CLOEXEC) != 0) sys::fail_errno("set up the connection to Redis");
    context_ = std::move(context);
    std::vector<Words> greeting;
    if (!url_.user.empty()) {
      greeting.push_back({"AUTH", url_.user, url_.password});
    } else if (!url_.password.empty()) {
      greeting.push_back({"AUTH", url_.password});
    }
    if (url_.database != 0) greeting.push_back({"SELECT", std::to_string(url_.database)});
    exchange(greeting);
  }

  // One round trip. The connection is kept only if all went well, since replies may else be outstanding.
  std::vector<Reply> exchange(const std::vector<Words>& commands) {
    Context context = std::move(context_);
    for (const Words& command : commands) {
      std::vector<const char*> starts;
      std::vector<std::size_t> sizes;
      for (const std::string& word : command) {
        starts.push_back(word.data());
        sizes.push_back(word.size());
      }
      const int count = static_cast<int>(command.size());
      if (redisAppendCommandArgv(context.get(), count, starts.data(), sizes.data()) != REDIS_OK) {
        throw std::bad_alloc();
      }
    }
    std::vector<Reply> replies;
    while (replies.size() < commands.size()) {
      void* reply = nullptr;
      if (redisGetReply(context.get(), &reply) != REDIS_OK) {
        if (context->err != REDIS_ERR_IO || errno != EAGAIN) throw Hangup(about(context->errstr));
        throw Outage(about(fmt::format("no answer within {}s", kPatience.tv_sec)));
      }
      check(*replies.emplace_back(static_cast<redisReply*>(reply)));
    }
    context_ = std::move(context);
    return replies;
  }

  void check(const redisReply& reply) const {
    if (reply.type != REDIS_REPLY_ERROR) return;
    // The error for an unknown command, which AUTH may be, goes on to quote its arguments.
    const std::string_view text = text_of(reply).substr(0, text_of(reply).find(", with args"));
    if (std::ranges::any_of(kPassingErrors, [text](auto start) { return text.starts_with(start); })) {
      throw Outage(about(text));
    }
    if (text.starts_with("NOPERM"))
      throw StoreError(about(fmt::format("{} (govern(1) lists what the ACL must allow)", text)));
    throw StoreError(about(fmt::format("{} (check GOVERN_STORE)", text)));
  }

  std::span<redisReply*> expect_parts(const redisReply& reply, std::size_t count) const {
    if (reply.elements != count) throw StoreError(about("the reply is not that of a Redis server"));
    return parts_of(reply);
  }

  const RedisUrl url_;
  std::mutex mutex_;
  Context context_;
};

}  // namespace

std::unique_ptr<Store> open_redis_store(RedisUrl url) { return std::make_unique<RedisStore>(std::move(url)); }

}  // namespace millrace::govern

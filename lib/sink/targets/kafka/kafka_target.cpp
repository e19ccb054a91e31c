#include "sink/targets/kafka/kafka_target.hpp"

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "changes/position.hpp"
#include "sink/sql_adapter.hpp"
#include "sink/targets/kafka/kafka_checker.hpp"
#include "sink/targets/kafka/last_message.hpp"
#include "sink/targets/kafka/sent_rows.hpp"
#include "sink/targets/kafka/sent_tables.hpp"
#include "sink/targets/kafka/task_lock.hpp"
#include "sys/text/digest.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {
namespace {

using changes::Record;
using changes::TableName;

using kafka::kTooLarge;

constexpr TargetOptionSpec kTopic{"--topic", "[GLOB=]TEMPLATE",
                                  "The topic for rows (default: millrace.{db}.{table}); may repeat"};
constexpr TargetOptionSpec kDdlTopic{"--ddl-topic", "NAME",
                                     "The topic for schema changes (default: millrace.ddl)"};
constexpr TargetOptionSpec kPositionTopic{"--position-topic", "NAME",
                                          "The topic for positions (default: millrace.positions)"};
constexpr TargetOptionSpec kFormat{"--format", "FORMAT", source::Format::kHelp};
constexpr TargetOptionSpec kChangesOnly{"--changes-only", "",
                                        "Do not ensure that each key's last message is the source's row"};

struct KafkaOptions {
  kafka::TopicRouter topics;
  source::Format format;
  bool is_changes_only = false;
};

// A KafkaSession holds the clients and their caches, which are all recreated after a lost connection.
struct KafkaSession {
  KafkaSession(const kafka::Properties& properties, const std::string& task, const KafkaOptions& options,
               kafka::MessageEncoder& encoder)
      : consumer(properties),
        sender(properties, task, consumer),
        sent(options.topics, task, encoder, consumer, sender),
        tables(options.topics.positions(), task, consumer, sender) {}

  kafka::Consumer consumer;
  kafka::ChangeSender sender;
  kafka::SentRows sent;
  kafka::SentTables tables;
};

// KafkaTarget sends each change as a message, and stores the task's state in the topic of positions once the
// brokers have acknowledged everything before it. Under --order key it also keeps the last message of each
// key equal to the source's row, by sending deletes or by refusing the change.
class KafkaTarget final : public Target {
 public:
  KafkaTarget(kafka::Properties properties, const TargetOptions& target, const KafkaOptions& options)
      : properties_(std::move(properties)),
        options_(options),
        task_(target.task),
        is_keyed_by_row_(target.order == Order::key),
        guards_last_message_(is_keyed_by_row_ && !options.is_changes_only),
        encoder_(options.topics, options.format, target),
        row_check_(options_.topics) {}

  TaskState peek() override {
    kafka::Consumer consumer(properties_);
    if (!consumer.exists(positions())) return {};
    TaskState state = kafka::StoredState::read(consumer, positions(), task_).task;
    for (const auto& [key, glob] : read_recopies(consumer)) state.recopy.push_back(glob);
    return state;
  }

  void note_recopy(const std::string& glob) override {
    kafka::Producer(properties_, task_).store(positions(), recopy_key(glob), glob);
  }

  void forget_recopies(const changes::CopyRequest& answered) override {
    for (const auto& [key, glob] : read_recopies(session_->consumer)) {
      if (answered.covers(glob)) session_->sender.producer().store(positions(), key, std::nullopt);
    }
  }

  TaskState open() override {
    session_.emplace(properties_, task_, options_, encoder_);
    if (!lock_) lock_.emplace(properties_, positions(), task_, session_->sender.producer());
    stored_ = kafka::StoredState::read(session_->consumer, positions(), task_);
    if (stored_.is_new()) stored_.format = options_.format;
    lock_->check();
    reset_to_stored_state();
    return stored_.task;
  }

  void begin_stream(const Record& start, const TableTest& is_replicated) override {
    stream_ = *start.start;
    is_replicated_ = is_replicated;
    encoder_.begin_stream(stream_, stored_.keys_for(options_.format, guards_last_message_));
    reset_to_stored_state();
    // A task without `ops` was begun by 0.1.0, which did not refuse tables that receive cascades.
    if (guards_last_message_ && !stored_.task.position.empty() && stored_.task.ops.empty())
      check_earlier_tables();
    if (guards_last_message_ && !stored_.task.is_copying() && stored_.task.has_unfinished_copy())
      undo_uncommitted_reads();
  }

  void begin_copy() override {
    lock_->check();
    copied_topics_.clear();
    if (guards_last_message_ && stored_.task.is_copying()) session_->sent.undo_copy("");
  }

  void apply_ddl(const Record& record, const TaskState& next_state) override {
    lock_->check();
    encoder_.note_time(record);
    if (is_keyed_by_row_) apply_schema_changes(*record.ddl, next_state);
    if (!send(record, false)) sys::fail("a statement cannot be sent: {}", kTooLarge);
  }

  void write(const Batch& batch) override {
    lock_->check();
    session_->sender.set_singly(batch.singly);
    const changes::Table* table = nullptr;
    for (const Record& record : batch.records) {
      if (guards_last_message_ && record.table != nullptr) {
        row_check_.check(record, stream_);
        if ((stored_.task.is_copying() || record.op == changes::Op::read) &&
            std::exchange(table, record.table) != record.table)
          store_copy_start(table->name);
      }
      if (is_keyed_by_row_ && record.is_row()) store_definition(*record.table);
      if (guards_last_message_ && kafka::removes_key(record)) check_possible_children(*record.table);
      const bool is_last = &record != &batch.records.back() && (&record + 1)->op == changes::Op::commit;
      if (const std::string cause = try_send(record, is_last); !cause.empty()) batch.reject(record, cause);
    }
  }

  void commit(const TaskState& state) override {
    session_->sender.flush();
    lock_->check();
    kafka::StoredState next{state, stored_.format,
                            options_.format.is_stream() ? stored_.copying : encoder_.copying()};
    session_->sender.producer().store(positions(), kafka::StoredState::key_of(task_), next.encode());
    stored_ = std::move(next);
    encoder_.note_stored(state.position);
    if (state.is_copying()) return;
    for (const std::string& topic : std::exchange(copied_topics_, {})) session_->sent.forget_copy(topic);
  }

  void rollback() override {
    session_->sender.reset();
    reset_to_stored_state();
    if (!stored_.task.is_copying() && !copied_topics_.empty()) undo_uncommitted_reads();
  }

  void idle() override { lock_->check(); }

 private:
  const std::string& positions() const { return options_.topics.positions(); }

  std::string recopy_key(const std::string& glob) const {
    return fmt::format("recopy/{}/{}", sys::digest(glob), task_);
  }

  kafka::CompactedTopicReader::Entries read_recopies(kafka::Consumer& consumer) const {
    auto entries = kafka::CompactedTopicReader(consumer, positions()).read({});
    std::erase_if(entries, [&](const auto& entry) {
      return !entry.first.starts_with("recopy/") || entry.first != recopy_key(entry.second);
    });
    return entries;
  }

  void reset_to_stored_state() {
    has_claimed_earlier_topics_ = false;
    stored_serials_.clear();
    checked_parents_.clear();
    const bool is_new = stored_.task.position.empty();
    encoder_.restart({.position = is_new ? stream_.position : stored_.task.position,
                      .is_opening = is_new && stream_.is_snapshot,
                      .copying = is_new ? std::nullopt : stored_.copying});
  }

  // Returns the reason why a row cannot be sent, or an empty string.
  std::string try_send(const Record& record, bool is_last) {
    try {
      if (send(record, is_last)) return "";
    } catch (const source::UnfitValue& error) {
      return error.what();
    }
    if (record.is_row()) return std::string(kTooLarge);
    sys::fail("{} cannot be described: {}", record.table != nullptr ? record.table->name.text() : "a copy",
              kTooLarge);
  }

  bool send(const Record& record, bool is_last) {
    encoder_.encode(record, is_last,
                    [this](const kafka::Message& message) { session_->sender.add(message); });
    return session_->sender.end_change();
  }

  void store_copy_start(const TableName& table) {
    const std::string topic = options_.topics.of(table);
    if (copied_topics_.contains(topic)) return;
    session_->sent.store_copy_start(topic, stored_.task.position);
    copied_topics_.insert(topic);
  }

  void undo_uncommitted_reads() {
    session_->sent.undo_copy(stored_.task.position);
    copied_topics_.clear();
  }

  void store_definition(const changes::DescribedTable& table) {
    if (!stored_serials_.insert(table.serial).second) return;
    if (guards_last_message_ && !options_.topics.has_own_topic(table.name)) claim_earlier_topics();
    auto definition = definition_of(table, stream_);
    const bool is_inferred = definition == nullptr;
    if (is_inferred) definition = std::make_shared<const changes::TableDefinition>(infer_definition(table));
    session_->tables.put(table.name, {{definition, is_inferred}});
    if (is_inferred) checked_parents_.clear();
  }

  // A table may share its topic with one that had rows only in an earlier run.
  void claim_earlier_topics() {
    if (std::exchange(has_claimed_earlier_topics_, true)) return;
    for (const auto& [name, definition] : session_->tables.definitions().tables) {
      if (is_replicated_(name)) row_check_.claim_topic(name);
    }
  }

  void check_possible_children(const changes::DescribedTable& parent) {
    if (!checked_parents_.insert(parent.serial).second) return;
    for (const changes::TableName& name : session_->tables.inferred()) {
      if (is_replicated_(name))
        kafka::refuse_possible_child(*session_->tables.definitions().find(name), parent);
    }
  }

  void check_earlier_tables() {
    if (!kafka::may_cascade(stream_)) return;
    const auto known = kafka::replay_ddl(session_->consumer, options_.topics.ddl(), task_, stream_);
    if (!known) {
      sys::fail(
          "the task is from Millrace 0.1.0, and the messages in {} that would show its foreign keys have "
          "expired; leave out any table with one that cascades or sets NULL, and give --changes-only for one "
          "run that brings changes",
          options_.topics.ddl());
    }
    for (const auto& [name, table] : known->tables) {
      if (is_replicated_(name)) kafka::refuse_cascades(*table, stream_);
    }
  }

  // Deletes the rows that a statement removes, and refuses a statement whose effect on the rows cannot be
  // sent. The stored definitions are updated under --changes-only too, since that may be given for just one
  // statement.
  void apply_schema_changes(const changes::Ddl& statement, const TaskState& next_state) {
    using Kind = changes::SchemaChange::Kind;
    const auto refuse_if_sent = [&](std::string_view what, const TableName& table) {
      if (!guards_last_message_ || what.empty()) return;
      const auto entry = session_->tables.find(table);
      if (entry ? !entry->definition : !session_->sent.has_had_rows(table)) return;
      throw NeedsCopy(
          fmt::format("the statement ({}) {} {}, so a reader that keeps the last message of each key would "
                      "have the wrong rows (--changes-only lets it pass, for readers that follow statements)",
                      quote_statement(statement, stream_), what, table.text()));
    };
    std::size_t number = 0;
    for (const auto& change : changes_of(statement, stream_, session_->tables.definitions())) {
      const std::string change_id =
          fmt::format("{} {} {}", changes::PositionParts::split(next_state.position).place,
                      next_state.statements_done, number++);
      if (guards_last_message_) kafka::refuse_cascades(change, stream_);
      const TableName& table = change.name;
      if (change.kind == Kind::begin_copy && !change.is_in_place) {
        if (guards_last_message_) session_->sent.begin_replacement(table);
        session_->tables.mark_empty(table);
      } else if (change.kind == Kind::finish_copy) {
        if (guards_last_message_) session_->sent.finish_replacement(table);
      } else if (next_state.is_copying()) {
        continue;
      } else if (change.kind == Kind::unlogged_rows || change.name != change.new_name) {
        refuse_if_sent("moves or removes rows of", table);
        if (!guards_last_message_ && change.name != change.new_name)
          session_->tables.put(table, std::nullopt);
      } else if (change.kind == Kind::alter) {
        const auto entry = session_->tables.find(table);
        if (entry && (!entry->definition || entry->altered_at == change_id)) continue;
        refuse_if_sent(kafka::difference_in(change), table);
        if (entry && change.after)
          session_->tables.put(table, {{change.after, entry->is_inferred, change_id}});
        if (entry && !change.after) session_->tables.put(table, std::nullopt);
      } else if (change.kind == Kind::drop || change.kind == Kind::truncate ||
                 change.kind == Kind::drop_database) {
        if (guards_last_message_) delete_rows(table);
        session_->tables.mark_empty(table);
      } else if (change.kind == Kind::create && !change.is_conditional) {
        session_->tables.mark_empty(table);
      }
    }
    stored_serials_.clear();
  }

  // Deletes the rows of a table, or of a whole database if the table's name is empty.
  void delete_rows(const TableName& name) {
    const auto is_selected = [&](const TableName& table) {
      return table.db == name.db && (name.table.empty() || table == name) && is_replicated_(table);
    };
    if (!name.table.empty()) return session_->sent.delete_all(options_.topics.of(name), is_selected);
    for (const std::string& topic : session_->consumer.topics()) {
      if (options_.topics.may_hold(topic, name.db)) session_->sent.delete_all(topic, is_selected);
    }
  }

  kafka::Properties properties_;
  KafkaOptions options_;
  std::string task_;
  bool is_keyed_by_row_;
  bool guards_last_message_;  // Whether the last message of each key must be the current row.
  kafka::MessageEncoder encoder_;
  kafka::LastMessageCheck row_check_;
  std::optional<KafkaSession> session_;
  std::optional<kafka::TaskLock> lock_;
  kafka::StoredState stored_;
  bool has_claimed_earlier_topics_ = false;
  changes::Start stream_;
  TableTest is_replicated_;
  std::set<std::string> copied_topics_;
  std::set<std::uint64_t> stored_serials_;   // The table descriptions whose definitions are stored.
  std::set<std::uint64_t> checked_parents_;  // The descriptions that passed check_possible_children().
};

KafkaOptions read_kafka_options(const TargetArguments& arguments) {
  KafkaOptions options;
  arguments.read(kTopic, [&](const std::string& rule) { options.topics.add(rule); });
  arguments.read(kDdlTopic, [&](const std::string& name) { options.topics.set_ddl(name); });
  arguments.read(kPositionTopic, [&](const std::string& name) { options.topics.set_positions(name); });
  arguments.read(kFormat, [&](const std::string& name) { options.format = source::Format::parse(name); });
  options.is_changes_only = arguments.values.contains(kChangesOnly.name);
  if (options.is_changes_only && arguments.options.order != Order::key)
    sys::fail_usage("--changes-only is for --order key; under the others, no message has a row's key");
  return options;
}

}  // namespace

std::vector<TargetOptionSpec> kafka_options() {
  return {kTopic, kDdlTopic, kPositionTopic, kFormat, kChangesOnly};
}

std::unique_ptr<Target> make_kafka_target(const TargetArguments& arguments) {
  const KafkaOptions options = read_kafka_options(arguments);
  return std::make_unique<KafkaTarget>(kafka::parse_address(arguments.address), arguments.options, options);
}

std::unique_ptr<check::TargetChecker> make_kafka_checker(const TargetArguments& arguments,
                                                         changes::Findings& findings) {
  const KafkaOptions options = read_kafka_options(arguments);
  return kafka::make_checker(kafka::parse_address(arguments.address), options.topics, options.format,
                             arguments.options,
                             arguments.options.order == Order::key && !options.is_changes_only, findings);
}

}  // namespace millrace::sink

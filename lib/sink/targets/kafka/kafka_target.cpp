#include "sink/targets/kafka/kafka_target.hpp"

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "sink/dialect.hpp"
#include "sink/targets/kafka/last_message.hpp"
#include "sink/targets/kafka/sent_rows.hpp"
#include "sink/targets/kafka/task_lock.hpp"

namespace millrace::sink {
namespace {

using changes::Record;
using changes::TableName;

constexpr std::string_view kTooLarge =
    "its message is too large; raise message.max.bytes here, and max.message.bytes on the topic";

// All that is made anew after a lost connection.
struct Clients {
  Clients(const kafka::Properties& properties, const std::string& task, const KafkaOptions& options)
      : consumer(properties),
        outbox(properties, task, consumer),
        sent(options.topics, task, options.format == changes::Format::debezium, consumer, outbox) {}

  kafka::Consumer consumer;
  kafka::Outbox outbox;
  kafka::SentRows sent;
};

class KafkaTarget final : public Target {
 public:
  KafkaTarget(kafka::Properties properties, const TargetOptions& target, const KafkaOptions& options)
      : properties_(std::move(properties)),
        options_(options),
        task_(target.task),
        keeps_rows_(target.order == Order::key && !options.is_changes_only),
        encoder_(options.topics, options.format, target),
        row_check_(options_.topics, [this](const TableName& table) {
          return stored_.is_copying() ? "" : clients_->sent.any_key(table).value_or("");
        }) {}

  TaskState peek() override {
    kafka::Consumer consumer(properties_);
    return consumer.exists(positions()) ? read_state(consumer) : TaskState();
  }

  TaskState open() override {
    clients_.emplace(properties_, task_, options_);
    if (!lock_) lock_.emplace(properties_, positions(), task_, clients_->outbox.producer());
    stored_ = read_state(clients_->consumer);
    lock_->check();
    rewind();
    return stored_;
  }

  void begin_stream(const Record& start, const TableTest& is_replicated) override {
    stream_ = *start.start;
    is_replicated_ = is_replicated;
    rewind();
  }

  void begin_copy() override {
    lock_->check();
    copied_topics_.clear();
    if (keeps_rows_ && stored_.is_copying()) clients_->sent.undo_copy();
  }

  void apply_ddl(const Record& record, const TaskState& next_state) override {
    lock_->check();
    if (keeps_rows_) follow(*record.ddl, next_state);
    if (!send(record)) sys::fail("a statement cannot be sent: {}", kTooLarge);
  }

  void write(const Batch& batch) override {
    lock_->check();
    clients_->outbox.set_singly(batch.singly);
    const changes::Table* table = nullptr;
    for (const Record& record : batch.records) {
      if (keeps_rows_ && record.table != nullptr) {
        row_check_.check(record, stream_);
        if (stored_.is_copying() && std::exchange(table, record.table) != record.table)
          note_copy(table->name);
      }
      if (send(record)) continue;
      if (!record.is_row()) sys::fail("{} cannot be described: {}", record.table->name.text(), kTooLarge);
      batch.reject(record, std::string(kTooLarge));
    }
  }

  void commit(const TaskState& state) override {
    clients_->outbox.flush();
    lock_->check();
    clients_->outbox.producer().store(positions(), state_key(), state.encode());
    stored_ = state;
    if (state.is_copying()) return;
    for (const std::string& topic : std::exchange(copied_topics_, {})) clients_->sent.forget_copy(topic);
  }

  void rollback() override {
    clients_->outbox.reset();
    rewind();
  }

  void idle() override { lock_->check(); }

 private:
  const std::string& positions() const { return options_.topics.positions(); }
  std::string state_key() const { return "state/" + task_; }

  TaskState read_state(kafka::Consumer& consumer) const {
    const std::string text = kafka::Register(consumer, positions()).read({state_key()})[state_key()];
    return text.empty() ? TaskState() : TaskState::decode(text);
  }

  void rewind() {
    const bool is_new = stored_.position.empty();
    encoder_.continue_from(is_new ? stream_.position : stored_.position, is_new && stream_.is_snapshot);
  }

  bool send(const Record& record) {
    encoder_.encode(record, [this](const kafka::Message& message) { clients_->outbox.add(message); });
    return clients_->outbox.end_change();
  }

  void note_copy(const TableName& table) {
    const std::string topic = options_.topics.of(table);
    if (copied_topics_.contains(topic)) return;
    clients_->sent.note_copy(topic);
    copied_topics_.insert(topic);
  }

  // Deletes the rows that a statement removes, and refuses one whose effect on them cannot be sent.
  void follow(const changes::Ddl& statement, const TaskState& next_state) {
    const kafka::StatementEffect effect = kafka::effect_of(statement, stream_);
    if (next_state.is_copying()) return;
    const auto refuse = [&](std::string_view what, const TableName& table) {
      kafka::refuse_stale_rows(fmt::format("the statement at {} ({}) {} {}", next_state.position,
                                           quote_statement(statement, stream_), what, table.text()),
                               kafka::kCopyAgain);
    };
    for (const TableName& table : effect.displaced) {
      if (clients_->sent.any_key(table)) refuse("moves or removes rows of", table);
    }
    for (const TableName& table : effect.altered) {
      const auto key = clients_->sent.any_key(table);
      if (key && kafka::changes_key(statement, stream_, *key)) refuse("may change the key of", table);
    }
    for (const TableName& name : effect.emptied) delete_rows(name);
  }

  // Of a table, or of all in a database.
  void delete_rows(const TableName& name) {
    const auto is_meant = [&](const TableName& table) {
      return table.db == name.db && (name.table.empty() || table == name) && is_replicated_(table);
    };
    if (!name.table.empty()) return clients_->sent.delete_all(options_.topics.of(name), is_meant);
    for (const std::string& topic : clients_->consumer.topics()) {
      if (options_.topics.may_hold(topic, name.db)) clients_->sent.delete_all(topic, is_meant);
    }
  }

  kafka::Properties properties_;
  KafkaOptions options_;
  std::string task_;
  bool keeps_rows_;  // Whether the last message of each key must be that row as it is now.
  kafka::Encoder encoder_;
  kafka::RowCheck row_check_;
  std::optional<Clients> clients_;
  std::optional<kafka::TaskLock> lock_;
  TaskState stored_;
  changes::Start stream_;
  TableTest is_replicated_;
  std::set<std::string> copied_topics_;
};

}  // namespace

std::unique_ptr<Target> make_kafka_target(std::string_view address, const TargetOptions& target,
                                          const KafkaOptions& options) {
  return std::make_unique<KafkaTarget>(kafka::parse_address(address), target, options);
}

}  // namespace millrace::sink

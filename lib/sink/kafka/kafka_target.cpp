#include "sink/kafka/kafka_target.hpp"

#include "sink/kafka/task_lock.hpp"

namespace millrace::sink {
namespace {

using changes::Record;

constexpr std::string_view kTooLarge =
    "its message is too large; raise message.max.bytes here, and max.message.bytes on the topic";

class KafkaTarget final : public Target {
 public:
  KafkaTarget(kafka::Properties properties, const TargetOptions& target, const KafkaOptions& options)
      : properties_(std::move(properties)),
        positions_(options.topics.positions()),
        task_(target.task),
        encoder_(options.topics, options.format, target) {}

  TaskState peek() override {
    kafka::Register stored(properties_, positions_);
    if (!stored.exists()) return {};
    const std::string text = stored.read({state_key()})[state_key()];
    return text.empty() ? TaskState() : TaskState::decode(text);
  }

  TaskState open() override {
    producer_.emplace(properties_);
    if (!lock_) lock_.emplace(properties_, positions_, task_, *producer_);
    stored_ = peek();
    lock_->check();
    rewind();
    return stored_;
  }

  void begin_stream(const Record& start, const TableTest&) override {
    stream_ = *start.start;
    rewind();
  }

  void begin_copy() override {}

  void apply_ddl(const Record& record, const TaskState&) override {
    lock_->check();
    if (!send(record)) sys::fail("a statement cannot be sent: {}", kTooLarge);
  }

  void write(const Batch& batch) override {
    lock_->check();
    for (const Record& record : batch.records) {
      if (send(record)) continue;
      if (!record.is_row()) sys::fail("{} cannot be described: {}", record.table->name.text(), kTooLarge);
      batch.reject(record, std::string(kTooLarge));
    }
  }

  void commit(const TaskState& state) override {
    producer_->await_acknowledgements();
    lock_->check();
    producer_->store(positions_, state_key(), state.encode());
    stored_ = state;
  }

  void rollback() override { rewind(); }
  void idle() override { lock_->check(); }

 private:
  std::string state_key() const { return "state/" + task_; }

  void rewind() {
    const bool is_new = stored_.position.empty();
    encoder_.continue_from(is_new ? stream_.position : stored_.position, is_new && stream_.is_snapshot);
  }

  bool send(const Record& record) {
    bool fits = true;
    encoder_.encode(record, [&](const kafka::Message& message) { fits = fits && producer_->send(message); });
    return fits;
  }

  kafka::Properties properties_;
  std::string positions_;
  std::string task_;
  kafka::Encoder encoder_;
  std::optional<kafka::Producer> producer_;
  std::optional<kafka::TaskLock> lock_;
  TaskState stored_;
  changes::Start stream_;
};

}  // namespace

std::unique_ptr<Target> make_kafka_target(std::string_view address, const TargetOptions& target,
                                          const KafkaOptions& options) {
  return std::make_unique<KafkaTarget>(kafka::parse_address(address), target, options);
}

}  // namespace millrace::sink

#include "sink/kafka/kafka_target.hpp"

#include "sink/kafka/client.hpp"
#include "sys/host.hpp"

namespace millrace::sink {
namespace {

using changes::Record;

constexpr std::string_view kTooLarge =
    "its message is too large; raise message.max.bytes here, and max.message.bytes on the topic";

// Kafka has no lock that a killed process lets go of. So a sink writes a claim beside the task's state, and
// leaves when it sees a later one.
class KafkaTarget final : public Target {
 public:
  KafkaTarget(kafka::Properties properties, const TargetOptions& target, const KafkaOptions& options)
      : properties_(std::move(properties)),
        positions_(options.topics.positions()),
        task_(target.task),
        encoder_(options.topics, options.format, target) {}

  TaskState peek() override {
    kafka::Register stored(properties_, positions_);
    return stored.exists() ? state_in(stored.read({state_key()})) : TaskState();
  }

  TaskState open() override {
    producer_.emplace(properties_);
    register_.emplace(properties_, positions_);
    if (!has_claimed_) {
      if (!register_->exists()) producer_->create_compacted_topic(positions_);
      store(owner_key(), name_);
      has_claimed_ = true;
    }
    const kafka::Register::Entries entries = register_->read({state_key(), owner_key()});
    check_owner(entries);
    stored_ = state_in(entries);
    rewind();
    return stored_;
  }

  void begin_stream(const Record& start, const TableTest&) override {
    stream_ = *start.start;
    rewind();
  }

  void begin_copy() override {}

  void apply_ddl(const Record& record, const TaskState&) override {
    if (!send(record)) sys::fail("a statement cannot be sent: {}", kTooLarge);
  }

  void write(const Batch& batch) override {
    check_owner(register_->news());
    for (const Record& record : batch.records) {
      if (send(record)) continue;
      if (!record.is_row()) sys::fail("{} cannot be described: {}", record.table->name.text(), kTooLarge);
      batch.reject(record, std::string(kTooLarge));
    }
  }

  void commit(const TaskState& state) override {
    producer_->await_acknowledgements();
    store(state_key(), state.encode());
    stored_ = state;
  }

  void rollback() override { rewind(); }
  void idle() override { check_owner(register_->news()); }

 private:
  std::string state_key() const { return "state/" + task_; }
  std::string owner_key() const { return "owner/" + task_; }

  TaskState state_in(const kafka::Register::Entries& entries) const {
    const auto found = entries.find(state_key());
    return found == entries.end() || found->second.empty() ? TaskState() : TaskState::decode(found->second);
  }

  void check_owner(const kafka::Register::Entries& entries) const {
    const auto found = entries.find(owner_key());
    if (found != entries.end() && found->second != name_)
      sys::fail("another row-sink has taken over task {}", task_);
  }

  void rewind() {
    const bool is_new = stored_.position.empty();
    encoder_.continue_from(is_new ? stream_.position : stored_.position, is_new && stream_.is_snapshot);
  }

  bool send(const Record& record) {
    bool fits = true;
    encoder_.encode(record, [&](const kafka::Message& message) { fits = fits && producer_->send(message); });
    return fits;
  }

  void store(const std::string& key, const std::string& value) {
    if (!producer_->send({positions_, key, value}, 0))
      sys::fail("the position cannot be stored: {}", kTooLarge);
    producer_->await_acknowledgements();
  }

  kafka::Properties properties_;
  std::string positions_;
  std::string task_;
  std::string name_ = fmt::format("{:016x}", sys::random_bits());
  kafka::Encoder encoder_;
  std::optional<kafka::Producer> producer_;
  std::optional<kafka::Register> register_;
  bool has_claimed_ = false;
  TaskState stored_;
  changes::Start stream_;
};

}  // namespace

std::unique_ptr<Target> make_kafka_target(std::string_view address, const TargetOptions& target,
                                          const KafkaOptions& options) {
  return std::make_unique<KafkaTarget>(kafka::parse_address(address), target, options);
}

}  // namespace millrace::sink

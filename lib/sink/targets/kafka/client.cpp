#include "sink/targets/kafka/client.hpp"

#include <librdkafka/rdkafka.h>
#include <syslog.h>

#include <algorithm>
#include <span>

#include "sink/targets/kafka/handles.hpp"

namespace millrace::sink::kafka {
namespace {

constexpr int kPollMs = 100;
constexpr int kFirstForKafka4Scram = 0x020601ff;

// Whether sending the same again cannot help.
bool is_lasting(rd_kafka_resp_err_t code) {
  // clang-format off
  constexpr rd_kafka_resp_err_t codes[] = {
      RD_KAFKA_RESP_ERR_INVALID_RECORD, RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
      RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
      RD_KAFKA_RESP_ERR__AUTHENTICATION, RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION,
      RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC,
      RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT, RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE};
  // clang-format on
  return std::ranges::count(codes, code) > 0;
}

}  // namespace

void Client::Destroy::operator()(rd_kafka_s* handle) const { rd_kafka_destroy(handle); }
void Client::Destroy::operator()(rd_kafka_topic_s* topic) const { rd_kafka_topic_destroy(topic); }

Client::Client(Role role, Properties properties, const Properties& fixed)
    : brokers_(properties["bootstrap.servers"]) {
  for (const auto& [name, value] : fixed) properties[name] = value;
  uses_scram_ = std::ranges::any_of(properties, [](const auto& property) {
    return property.first.starts_with("sasl.mechanism") && property.second.starts_with("SCRAM");
  });
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  char cause[512];
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), cause, sizeof cause) != RD_KAFKA_CONF_OK) {
      sys::fail_usage("kafka: {}", cause);
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(),
                           [](const rd_kafka_t* handle, int level, const char*, const char* text) {
                             Client& client = *static_cast<Client*>(rd_kafka_opaque(handle));
                             const std::lock_guard lock(client.mutex_);
                             if (level <= LOG_ERR) client.complaint_ = text;
                           });
  rd_kafka_conf_set_dr_msg_cb(conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* opaque) {
    Client& client = *static_cast<Client*>(opaque);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR || client.failure_ != 0) return;
    client.failure_ = message->err;
    client.failed_topic_ = rd_kafka_topic_name(message->rkt);
  });
  handle_.reset(rd_kafka_new(role == Role::producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(),
                             cause, sizeof cause));
  if (!handle_) sys::fail("kafka: {}", cause);
  static_cast<void>(conf.release());  // The handle has taken it.
}

rd_kafka_topic_s* Client::topic(const std::string& name) {
  auto& topic = topics_[name];
  if (!topic) topic.reset(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  if (!topic) sys::fail("kafka: topic {}: {}", name, rd_kafka_err2str(rd_kafka_last_error()));
  return topic.get();
}

void Client::check(int code, std::string_view action) {
  if (code == 0) return;
  const auto error = static_cast<rd_kafka_resp_err_t>(code);
  std::string message = fmt::format("kafka://{}: {}: {}", brokers_, action, rd_kafka_err2str(error));
  if (const std::lock_guard lock(mutex_); !complaint_.empty()) message += " (" + complaint_ + ")";
  if (uses_scram_ && rd_kafka_version() < kFirstForKafka4Scram &&
      message.find("uthentication") != message.npos) {
    message += fmt::format(
        "; if the password is right and the brokers are Kafka 4, SCRAM needs librdkafka 2.6.1 or "
        "later, and this is {}",
        rd_kafka_version_str());
  }
  if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE)
    throw Rejected(message + "; raise max.message.bytes on the topic");
  if (is_lasting(error)) throw sys::Error(message);
  throw Transient(message);
}

void Client::check_deliveries() {
  if (failure_ != 0) check(failure_, "write to " + failed_topic_);
}

Producer::Producer(Properties properties, std::string task)
    : client_(Client::Role::producer, std::move(properties),
              {{"enable.idempotence", "true"}, {"delivery.report.only.error", "true"}}),
      task_(std::move(task)) {}

bool Producer::send(const Message& message, int partition) {
  const std::string_view key = message.key.value_or(std::string_view());
  const std::string_view value = message.value.value_or(std::string_view());
  const auto produce = [&] {
    return rd_kafka_producev(client_.get(), RD_KAFKA_VTYPE_RKT, client_.topic(message.topic),
                             RD_KAFKA_VTYPE_PARTITION, partition, RD_KAFKA_VTYPE_MSGFLAGS,
                             RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY, key.data(), key.size(),
                             RD_KAFKA_VTYPE_VALUE, value.data(), value.size(), RD_KAFKA_VTYPE_HEADER,
                             kTaskHeader, task_.data(), task_.size(), RD_KAFKA_VTYPE_END);
  };
  while (const rd_kafka_resp_err_t error = produce()) {
    if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) return false;
    const bool is_full = error == RD_KAFKA_RESP_ERR__QUEUE_FULL;
    if (is_full && rd_kafka_outq_len(client_.get()) == 0) return false;  // It is larger than the whole queue.
    rd_kafka_poll(client_.get(), 1);
    client_.check_deliveries();
    if (!is_full) client_.check(error, "write to " + message.topic);
  }
  return true;
}

// Each message ends with an answer or with its timeout, so this does too.
void Producer::await_acknowledgements() {
  while (rd_kafka_flush(client_.get(), kPollMs) != RD_KAFKA_RESP_ERR_NO_ERROR) client_.check_deliveries();
  client_.check_deliveries();
  client_.check(rd_kafka_fatal_error(client_.get(), nullptr, 0), "write");
}

void Producer::drain() {
  while (rd_kafka_flush(client_.get(), kPollMs) != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
  client_.forget_deliveries();
}

// The brokers refuse a whole batch for one message, so this one must have a batch to itself.
bool Producer::send_alone(const Message& message) {
  await_acknowledgements();
  if (!send(message)) return false;
  try {
    await_acknowledgements();
    return true;
  } catch (const Rejected&) {
    drain();
    return false;
  }
}

void Producer::store(const std::string& topic, std::string_view key, std::optional<std::string_view> value) {
  if (!send({topic, key, value}, 0)) sys::fail("{} is too large for {}; raise message.max.bytes", key, topic);
  await_acknowledgements();
}

void Producer::create_compacted_topic(const std::string& name) {
  constexpr int kBrokersDefault = -1;
  char cause[512];
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), 1, kBrokersDefault, cause, sizeof cause));
  if (!topic) sys::fail("kafka: {}", cause);
  const std::string action = fmt::format("create {} with cleanup.policy=compact", name);
  client_.check(rd_kafka_NewTopic_set_config(topic.get(), "cleanup.policy", "compact"), action);
  // The segment that is being written is never compacted, so a small one keeps the topic short. Hosted
  // clusters refuse less than 50 MB or so.
  client_.check(rd_kafka_NewTopic_set_config(topic.get(), "segment.bytes", "67108864"), action);
  rd_kafka_NewTopic_t* topics[] = {topic.get()};
  const Event event = administer(client_, [&](rd_kafka_queue_t* queue) {
    rd_kafka_CreateTopics(client_.get(), topics, 1, nullptr, queue);
  });
  client_.check(error_of(event), action);
  std::size_t count = 0;
  const auto* results =
      rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()), &count);
  for (const rd_kafka_topic_result_t* result : std::span(results, count)) {
    const rd_kafka_resp_err_t error = rd_kafka_topic_result_error(result);
    if (error != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
      const char* reason = rd_kafka_topic_result_error_string(result);
      client_.check(error, reason == nullptr ? action : fmt::format("{} ({})", action, reason));
    }
  }
}

}  // namespace millrace::sink::kafka

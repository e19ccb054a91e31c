#include "sink/kafka/client.hpp"

#include <librdkafka/rdkafka.h>
#include <syslog.h>

#include <algorithm>

namespace millrace::sink::kafka {
namespace {

constexpr int kPatienceMs = 10'000;
constexpr int kPollMs = 100;

template <auto destroy>
struct Calls {
  template <typename Thing>
  void operator()(Thing* thing) const {
    destroy(thing);
  }
};

template <typename Thing, auto destroy>
using Owned = std::unique_ptr<Thing, Calls<destroy>>;

using Received = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;

// Whether sending the same again cannot help.
bool is_lasting(rd_kafka_resp_err_t code) {
  // clang-format off
  constexpr rd_kafka_resp_err_t codes[] = {
      RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
      RD_KAFKA_RESP_ERR_INVALID_RECORD, RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
      RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
      RD_KAFKA_RESP_ERR__AUTHENTICATION, RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION,
      RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC,
      RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT, RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE};
  // clang-format on
  return std::ranges::count(codes, code) > 0;
}

std::string text_of(const void* bytes, std::size_t size) {
  return size == 0 ? std::string() : std::string(static_cast<const char*>(bytes), size);
}

void enter(Register::Entries& entries, const rd_kafka_message_t& message) {
  entries[text_of(message.key, message.key_len)] = text_of(message.payload, message.len);
}

Properties with(Properties properties, const Properties& fixed) {
  for (const auto& [name, value] : fixed) properties[name] = value;
  return properties;
}

// Returns the result of an admin request, which has its own timeout, socket.timeout.ms.
Event administer(const Client& client, const std::function<void(rd_kafka_queue_t*)>& request) {
  const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(client.get()));
  request(queue.get());
  return Event(rd_kafka_queue_poll(queue.get(), -1));
}

rd_kafka_resp_err_t error_of(const Event& event) {
  return event ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
}

// Empty if this user may not see the settings.
std::string setting_in(const Event& description, std::string_view name) {
  std::size_t count = 0;
  const auto* resources = rd_kafka_DescribeConfigs_result_resources(
      rd_kafka_event_DescribeConfigs_result(description.get()), &count);
  if (count == 0) return "";
  const auto* entries = rd_kafka_ConfigResource_configs(resources[0], &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    const char* value = rd_kafka_ConfigEntry_value(entry);
    if (rd_kafka_ConfigEntry_name(entry) == name && value != nullptr) return value;
  }
  return "";
}

}  // namespace

void Client::Destroy::operator()(rd_kafka_s* handle) const { rd_kafka_destroy(handle); }
void Client::Destroy::operator()(rd_kafka_topic_s* topic) const { rd_kafka_topic_destroy(topic); }

Client::Client(Role role, Properties properties) : brokers_(properties["bootstrap.servers"]) {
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
  if (is_lasting(error)) throw sys::Error(message);
  throw Transient(message);
}

void Client::check_deliveries() {
  if (failure_ != 0) check(failure_, "write to " + failed_topic_);
}

Producer::Producer(Properties properties)
    : client_(Client::Role::producer, with(std::move(properties), {{"enable.idempotence", "true"},
                                                                   {"delivery.report.only.error", "true"}})) {
}

bool Producer::send(const Message& message, int partition) {
  const std::string_view key = message.key.value_or(std::string_view());
  const std::string_view value = message.value.value_or(std::string_view());
  while (rd_kafka_produce(client_.topic(message.topic), partition, RD_KAFKA_MSG_F_COPY,
                          const_cast<char*>(value.data()), value.size(), key.data(), key.size(),
                          nullptr) != 0) {
    const rd_kafka_resp_err_t error = rd_kafka_last_error();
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

void Producer::store(const std::string& topic, std::string_view key, std::string_view value) {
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
  // The segment that is being written is never compacted.
  client_.check(rd_kafka_NewTopic_set_config(topic.get(), "segment.bytes", "16777216"), action);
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
    if (error != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) client_.check(error, action);
  }
}

Register::Register(Properties properties, std::string topic)
    : topic_(std::move(topic)),
      client_(Client::Role::consumer, with(std::move(properties), {{"allow.auto.create.topics", "false"},
                                                                   {"auto.offset.reset", "earliest"},
                                                                   {"enable.auto.commit", "false"},
                                                                   {"enable.partition.eof", "true"},
                                                                   {"fetch.wait.max.ms", "100"}})) {}

Register::~Register() { stop(); }

void Register::stop() {
  if (std::exchange(is_consuming_, false)) rd_kafka_consume_stop(client_.topic(topic_), 0);
}

bool Register::exists() {
  const rd_kafka_metadata_t* answer = nullptr;
  client_.check(rd_kafka_metadata(client_.get(), 0, client_.topic(topic_), &answer, kPatienceMs), "connect");
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  const rd_kafka_resp_err_t error =
      answer->topic_cnt == 1 ? answer->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
  if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return false;
  client_.check(error, "read " + topic_);
  if (answer->broker_cnt > 0) live_broker_ = answer->brokers[0].id;
  return true;
}

void Register::require_compaction() {
  const std::string action = "describe " + topic_;
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client_.get(), RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS));
  char cause[512];
  client_.check(rd_kafka_AdminOptions_set_broker(options.get(), live_broker_, cause, sizeof cause), action);
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> topic(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic_.c_str()));
  rd_kafka_ConfigResource_t* topics[] = {topic.get()};
  const Event event = administer(client_, [&](rd_kafka_queue_t* queue) {
    rd_kafka_DescribeConfigs(client_.get(), topics, 1, options.get(), queue);
  });
  if (error_of(event) == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE) return;
  client_.check(error_of(event), action);
  const std::string policy = setting_in(event, "cleanup.policy");
  if (policy.empty() || policy == "compact") return;
  sys::fail(
      "topic {} has cleanup.policy={}, so positions would expire; set it to compact, or give another "
      "--position-topic",
      topic_, policy);
}

// Compaction lags, so the topic may be long. What is wanted is most often near its end.
Register::Entries Register::read(const std::vector<std::string>& keys) {
  std::int64_t low = 0;
  std::int64_t high = 0;
  client_.check(rd_kafka_query_watermark_offsets(client_.get(), topic_.c_str(), 0, &low, &high, kPatienceMs),
                "read " + topic_);
  for (std::int64_t window = 256;; window *= 64) {
    Entries entries;
    read_from(std::max(low, high - window), high, entries);
    const auto is_found = [&](const std::string& key) { return entries.contains(key); };
    if (high - window <= low || std::ranges::all_of(keys, is_found)) return entries;
  }
}

void Register::read_from(std::int64_t offset, std::int64_t end, Entries& entries) {
  stop();
  const std::string action = "read " + topic_;
  if (rd_kafka_consume_start(client_.topic(topic_), 0, offset) != 0)
    client_.check(rd_kafka_last_error(), action);
  is_consuming_ = true;
  while (offset < end) {
    const Received message(rd_kafka_consume(client_.topic(topic_), 0, kPatienceMs));
    if (message && message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return;
    client_.check(message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT, action);
    enter(entries, *message);
    offset = message->offset + 1;
  }
}

Register::Entries Register::news(std::chrono::milliseconds patience) {
  Entries entries;
  auto wait = static_cast<int>(patience.count());
  rd_kafka_poll(client_.get(), 0);
  while (const Received message{rd_kafka_consume(client_.topic(topic_), 0, std::exchange(wait, 0))}) {
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) enter(entries, *message);
  }
  return entries;
}

}  // namespace millrace::sink::kafka

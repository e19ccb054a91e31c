#include "sink/targets/kafka/client/producer.hpp"

#include <span>

#include "sink/targets/kafka/client/handles.hpp"

namespace millrace::sink::kafka {

constexpr int kPollMs = 100;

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
    // The message exceeds the whole queue.
    if (is_full && rd_kafka_outq_len(client_.get()) == 0) return false;
    rd_kafka_poll(client_.get(), 1);
    client_.check_deliveries();
    if (!is_full) client_.check(error, "write to " + message.topic);
  }
  return true;
}

// The loop ends, because every message is either acknowledged or times out.
void Producer::await_acknowledgements() {
  while (rd_kafka_flush(client_.get(), kPollMs) != RD_KAFKA_RESP_ERR_NO_ERROR) client_.check_deliveries();
  client_.check_deliveries();
  client_.check(rd_kafka_fatal_error(client_.get(), nullptr, 0), "write");
}

void Producer::drain() {
  while (rd_kafka_flush(client_.get(), kPollMs) != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
  client_.forget_deliveries();
}

// The brokers refuse a whole batch when one message is too large, so the batch must hold no other.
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
  // Kafka never compacts the active segment, so a small segment keeps the topic short. Hosted clusters refuse
  // sizes below about 50 MB.
  client_.check(rd_kafka_NewTopic_set_config(topic.get(), "segment.bytes", "67108864"), action);
  rd_kafka_NewTopic_t* topics[] = {topic.get()};
  const Event event = run_admin_request(client_, [&](rd_kafka_queue_t* queue) {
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

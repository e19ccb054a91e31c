#include "sink/targets/kafka/client/consumer.hpp"

#include <span>
#include <utility>

#include "sink/targets/kafka/client/handles.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::kafka {
namespace {

constexpr int kTimeoutMs = 10'000;

using Received = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

std::string_view text_of(const void* bytes, std::size_t size) {
  return {static_cast<const char*>(bytes), size};
}

StoredMessage stored(const rd_kafka_message_t& message) {
  rd_kafka_headers_t* headers = nullptr;
  const void* task = nullptr;
  std::size_t size = 0;
  if (rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR)
    rd_kafka_header_get_last(headers, kTaskHeader, &task, &size);
  return {message.offset, text_of(message.key, message.key_len), text_of(message.payload, message.len),
          text_of(task, size)};
}

// Fetches the metadata of one topic, or of all topics if `topic` is null.
Metadata metadata_of(Client& client, rd_kafka_topic_t* topic) {
  const rd_kafka_metadata_t* answer = nullptr;
  client.check(rd_kafka_metadata(client.get(), topic == nullptr ? 1 : 0, topic, &answer, kTimeoutMs),
               "connect");
  return Metadata(answer);
}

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

Consumer::Consumer(Properties properties)
    : client_(Client::Role::consumer, std::move(properties),
              {{"allow.auto.create.topics", "false"},
               {"auto.offset.reset", "earliest"},
               {"enable.auto.commit", "false"},
               {"enable.partition.eof", "true"},
               {"fetch.wait.max.ms", "100"}}) {}

std::vector<std::string> Consumer::topics() {
  const Metadata metadata = metadata_of(client_, nullptr);
  std::vector<std::string> names;
  for (int i = 0; i < metadata->topic_cnt; ++i) names.emplace_back(metadata->topics[i].topic);
  return names;
}

// This always asks a broker, which also refreshes the library's cached metadata for the topic.
int Consumer::count_partitions(const std::string& topic) {
  const Metadata metadata = metadata_of(client_, client_.topic(topic));
  const rd_kafka_resp_err_t error =
      metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
  if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return 0;
  client_.check(error, "read " + topic);
  if (metadata->broker_cnt > 0) live_broker_ = metadata->brokers[0].id;
  return metadata->topics[0].partition_cnt;
}

std::optional<TopicSettings> Consumer::settings_of(const std::string& topic) {
  if (!exists(topic)) return std::nullopt;
  const std::string action = "describe " + topic;
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client_.get(), RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS));
  char cause[512];
  client_.check(rd_kafka_AdminOptions_set_broker(options.get(), live_broker_, cause, sizeof cause), action);
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  rd_kafka_ConfigResource_t* resources[] = {resource.get()};
  const Event event = run_admin_request(client_, [&](rd_kafka_queue_t* queue) {
    rd_kafka_DescribeConfigs(client_.get(), resources, 1, options.get(), queue);
  });
  if (error_of(event) == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE) return TopicSettings();
  client_.check(error_of(event), action);
  return TopicSettings{setting_in(event, "cleanup.policy"),
                       sys::to_number<std::size_t>(setting_in(event, "max.message.bytes"))};
}

// Before librdkafka 2.3, rd_kafka_query_watermark_offsets() waits for ever for a leader that is out of reach.
std::vector<std::int64_t> Consumer::offsets_of(const std::string& topic, int partitions, std::int64_t which) {
  const Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy> list(
      rd_kafka_topic_partition_list_new(partitions));
  for (int i = 0; i < partitions; ++i)
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), i)->offset = which;
  client_.check(rd_kafka_offsets_for_times(client_.get(), list.get(), kTimeoutMs), "read " + topic);
  std::vector<std::int64_t> offsets;
  for (int i = 0; i < partitions; ++i) {
    const rd_kafka_topic_partition_t& found =
        *rd_kafka_topic_partition_list_find(list.get(), topic.c_str(), i);
    // The library skips a partition that has no leader, and leaves the negative offset of the request in
    // place.
    client_.check(found.err == 0 && found.offset < 0 ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : found.err,
                  "read " + topic);
    offsets.push_back(found.offset);
  }
  return offsets;
}

std::vector<Consumer::OffsetRange> Consumer::ranges_of(const std::string& topic) {
  std::vector<OffsetRange> ranges;
  const int partitions = count_partitions(topic);
  if (partitions == 0) return ranges;
  const std::vector<std::int64_t> begins = offsets_of(topic, partitions, RD_KAFKA_OFFSET_BEGINNING);
  for (const std::int64_t end : offsets_of(topic, partitions, RD_KAFKA_OFFSET_END))
    ranges.push_back({begins[ranges.size()], end});
  return ranges;
}

void Consumer::read(const std::string& topic, int partition, OffsetRange range, const Handler& handle) {
  stop();
  const std::string action = "read " + topic;
  if (rd_kafka_consume_start(client_.topic(topic), partition, range.begin) != 0)
    client_.check(rd_kafka_last_error(), action);
  fetched_topic_ = client_.topic(topic);
  fetched_partition_ = partition;
  for (std::int64_t offset = range.begin; offset < range.end;) {
    const Received message(rd_kafka_consume(fetched_topic_, partition, kTimeoutMs));
    if (message && message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return;
    client_.check(message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT, action);
    if (!handle(stored(*message))) return;
    offset = message->offset + 1;
  }
}

void Consumer::read_new(std::chrono::milliseconds timeout, const Handler& handle) {
  auto wait = static_cast<int>(timeout.count());
  rd_kafka_poll(client_.get(), 0);
  while (
      const Received message{rd_kafka_consume(fetched_topic_, fetched_partition_, std::exchange(wait, 0))}) {
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR && !handle(stored(*message))) return;
  }
}

void Consumer::stop() {
  if (rd_kafka_topic_t* topic = std::exchange(fetched_topic_, nullptr))
    rd_kafka_consume_stop(topic, fetched_partition_);
}

}  // namespace millrace::sink::kafka

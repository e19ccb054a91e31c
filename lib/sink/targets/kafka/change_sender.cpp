#include "sink/targets/kafka/change_sender.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "sys/text/text.hpp"

namespace millrace::sink::kafka {
namespace {

constexpr std::size_t kLibraryDefault = 1'000'000;  // Of message.max.bytes and batch.size.
constexpr std::size_t kFraming = 512;  // More than a batch and a message add, with the task's name.
constexpr std::size_t kSmallestUsualLimit = 32 << 10;

std::size_t bytes_in(const Properties& properties, const std::string& name) {
  const auto found = properties.find(name);
  return found == properties.end() ? kLibraryDefault : sys::to_number<std::size_t>(found->second).value_or(0);
}

}  // namespace

ChangeSender::ChangeSender(Properties properties, std::string task, Consumer& consumer)
    : properties_(std::move(properties)),
      task_(std::move(task)),
      consumer_(consumer),
      producer_(std::in_place, properties_, task_),
      max_message_bytes_(bytes_in(properties_, "message.max.bytes")),
      batch_bytes_(bytes_in(properties_, "batch.size")) {}

ChangeSender::Topic& ChangeSender::topic_named(const std::string& name) {
  if (const auto found = topics_.find(name); found != topics_.end()) return found->second;
  const std::optional<TopicSettings> settings = consumer_.settings_of(name);
  if (!settings) missing_.push_back(name);
  // The topic's limit is on a whole batch.
  if (settings && settings->max_message_bytes.value_or(SIZE_MAX) < batch_bytes_) {
    producer_->await_acknowledgements();
    batch_bytes_ = std::max<std::size_t>(*settings->max_message_bytes, 1);
    properties_["batch.size"] = std::to_string(batch_bytes_);
    producer_.emplace(properties_, task_);
  }
  return topics_[name] = {settings};
}

void ChangeSender::refuse_compaction(const std::string& name, const Topic& topic) const {
  if (!topic.needs_every_message || !topic.settings ||
      topic.settings->cleanup_policy.find("compact") == name.npos)
    return;
  sys::fail(
      "topic {} has cleanup.policy={}, and its messages have no row's key, so compaction would lose them; "
      "set it to delete, or choose another topic",
      name, topic.settings->cleanup_policy);
}

// A larger message may still fit, since the brokers measure it after compression.
std::size_t ChangeSender::sure_size(const Topic& topic, std::size_t if_unknown) const {
  const std::size_t limit =
      topic.settings ? topic.settings->max_message_bytes.value_or(if_unknown) : if_unknown;
  return singly_ ? 0 : std::max(std::min(limit, max_message_bytes_), kFraming) - kFraming;
}

void ChangeSender::add(const Message& message) {
  Topic& topic = topic_named(message.topic);
  if (!message.is_keyed_by_row && !std::exchange(topic.needs_every_message, true))
    refuse_compaction(message.topic, topic);
  if (message.changes_key) {
    key_change_.push_back(
        {message.topic, std::optional<std::string>(message.key), std::optional<std::string>(message.value)});
  } else if (fits_) {
    fits_ = message.size() > sure_size(topic, SIZE_MAX) ? producer_->send_alone(message)
                                                        : producer_->send(message);
  }
}

bool ChangeSender::end_change() {
  return key_change_.empty() ? std::exchange(fits_, true) : send_key_change();
}

// If the largest message is in doubt it goes first, so that its refusal leaves nothing sent.
bool ChangeSender::send_key_change() {
  std::vector<OwnedMessage> parts = std::exchange(key_change_, {});
  const auto largest =
      std::ranges::max_element(parts, {}, [](const OwnedMessage& part) { return part.message().size(); });
  const bool is_in_doubt =
      largest->message().size() > sure_size(topic_named(largest->topic), kSmallestUsualLimit);
  if (is_in_doubt) std::rotate(parts.begin(), largest, largest + 1);
  return std::ranges::all_of(parts, [&](const OwnedMessage& part) {
    return is_in_doubt ? producer_->send_alone(part.message()) : producer_->send(part.message());
  });
}

void ChangeSender::reset() {
  producer_->drain();
  key_change_.clear();
  fits_ = true;
}

void ChangeSender::flush() {
  producer_->await_acknowledgements();
  for (const std::string& name : std::exchange(missing_, {})) {
    const bool needs_every_message = topics_.extract(name).mapped().needs_every_message;
    Topic& topic = topic_named(name);
    topic.needs_every_message = needs_every_message;
    refuse_compaction(name, topic);
  }
}

}  // namespace millrace::sink::kafka

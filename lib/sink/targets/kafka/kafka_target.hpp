#pragma once

#include <memory>

#include "sink/targets/kafka/message_encoder.hpp"

namespace millrace::sink {

struct KafkaOptions {
  kafka::TopicRouter topics;
  source::Format format = source::Format::millrace;
  bool is_changes_only = false;  // No reader takes the last message of a key for that row as it is now.
};

// Delivers at least once: what was sent before a failure, and after the last stored position, is sent again.
std::unique_ptr<Target> make_kafka_target(std::string_view address, const TargetOptions& target,
                                          const KafkaOptions& options);

}  // namespace millrace::sink

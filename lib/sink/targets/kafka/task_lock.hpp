#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "sink/targets/kafka/client/compacted_topic_reader.hpp"
#include "sink/targets/kafka/client/producer.hpp"

namespace millrace::sink::kafka {

// A TaskLock ensures that only one row-sink works on a task. Kafka has no lock that is released when a
// process dies, so the holder writes its name to the topic of positions. A second sink writes a probe there,
// and takes over only if the holder does not answer. A holder that was merely disconnected sees the new
// owner's name when it reconnects, and stops.
class TaskLock {
 public:
  // Throws if another sink holds the task. Only the constructor uses `producer`.
  TaskLock(const Properties& properties, std::string topic, std::string task, Producer& producer);

  // Throws if the task has been taken over.
  void check() const;

 private:
  std::string key(std::string_view kind) const { return fmt::format("{}/{}", kind, task_); }
  void probe_holder(const std::string& holder, Producer& producer);
  void note_owner(const CompactedTopicReader::Entries& entries);
  void answer_probes(const std::stop_token& stop, const Properties& properties);

  std::string topic_;
  std::string task_;
  std::string name_;
  Consumer consumer_;
  CompactedTopicReader reader_;
  std::atomic<bool> is_lost_ = false;
  std::jthread probe_responder_;  // Answers probes even while the main thread waits for the brokers.
};

}  // namespace millrace::sink::kafka

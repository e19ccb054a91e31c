#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "sink/targets/kafka/compacted_topic_reader.hpp"

namespace millrace::sink::kafka {

// One sink for each task. Kafka has no lock that a killed process lets go of, so a sink writes a claim beside
// the task's state. The next one knocks, and takes the task only if no answer comes. A sink that was merely
// cut off finds the later claim when it is back.
class TaskLock {
 public:
  // Throws if another sink is at work. `producer` is used only here.
  TaskLock(const Properties& properties, std::string topic, std::string task, Producer& producer);

  // Throws if the task has been taken over.
  void check() const;

 private:
  std::string key(std::string_view kind) const { return fmt::format("{}/{}", kind, task_); }
  void wait_out(const std::string& holder, Producer& producer);
  void note_owner(const CompactedTopicReader::Entries& entries);
  void answer_knocks(const std::stop_token& stop, const Properties& properties);

  std::string topic_;
  std::string task_;
  std::string name_;
  Consumer consumer_;
  CompactedTopicReader reader_;
  std::atomic<bool> is_lost_ = false;
  std::jthread responder_;  // A thread, since the sink's own may wait long for the brokers.
};

}  // namespace millrace::sink::kafka

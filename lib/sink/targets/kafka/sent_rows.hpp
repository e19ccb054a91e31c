#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sink/targets/kafka/change_sender.hpp"

namespace millrace::sink::kafka {

// The rows that a task has sent, read back from their topics. That is the only record of them when the source
// removes rows without naming them, or when a copy starts again.
class SentRows {
 public:
  SentRows(const TopicRouter& topics, std::string task, bool sends_tombstones, Consumer& consumer,
           ChangeSender& sender);

  // Sends a delete for each row that the topic still shows of these tables. Throws if some cannot be found.
  void delete_all(const std::string& topic, const Target::TableTest& is_meant);

  // Also true if such messages may have expired.
  bool has_had_rows(const changes::TableName& table);

  // Stores where a topic ends, before a copy first writes to it.
  void note_copy(const std::string& topic);

  // Deletes the rows that an interrupted copy sent after those notes, and then the notes.
  void undo_copy();
  void forget_copy(const std::string& topic);

 private:
  std::string note_key(const std::string& topic) const { return "copy/" + topic + "/" + task_; }
  bool may_have_expired(const std::string& topic, Consumer::OffsetRange range, std::int64_t from);
  void delete_from(const std::string& topic, const std::vector<std::int64_t>& starts,
                   const Target::TableTest& is_meant);
  std::vector<std::int64_t> find_rows(const std::string& topic, int partition, Consumer::OffsetRange range,
                                      const Target::TableTest& is_meant);

  const TopicRouter& topics_;
  std::string task_;
  bool sends_tombstones_;
  Consumer& consumer_;
  ChangeSender& sender_;
};

}  // namespace millrace::sink::kafka

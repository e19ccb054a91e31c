#pragma once

#include <sys/types.h>

#include <set>
#include <string>

namespace millrace::govern {

// The locks on some records, taken in one order by all.
class RecordLocks {
 public:
  RecordLocks(int fd, const std::string& path) : fd_(fd), path_(path) {}
  RecordLocks(const RecordLocks&) = delete;
  RecordLocks& operator=(const RecordLocks&) = delete;
  ~RecordLocks();

  bool try_take(off_t byte);
  void take(const std::set<off_t>& bytes);

 private:
  int fd_;
  const std::string& path_;
};

}  // namespace millrace::govern

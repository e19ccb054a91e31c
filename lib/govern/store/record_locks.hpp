#pragma once

#include <sys/types.h>

#include <set>
#include <string>

namespace millrace::govern {

// Exclusive locks on records of a directory store, held until destruction. Each is one byte of the lock file
// `fd`.
class RecordLocks {
 public:
  RecordLocks(int fd, const std::string& path) : fd_(fd), path_(path) {}
  RecordLocks(const RecordLocks&) = delete;
  RecordLocks& operator=(const RecordLocks&) = delete;
  ~RecordLocks();

  bool try_take(off_t byte);
  // Locks in ascending order, which avoids deadlock. Throws an Outage after 30 seconds.
  void take(const std::set<off_t>& bytes);

 private:
  int fd_;
  const std::string& path_;
};

}  // namespace millrace::govern

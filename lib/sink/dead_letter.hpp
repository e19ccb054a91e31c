#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "changes/record.hpp"
#include "sys/fd.hpp"

namespace millrace::sink {

// The file of --dead-letter: each change as it was read, with "error" and "position" added. Entries reach the
// disk before the commit that passes over their changes, so a crash can repeat one but never lose one.
class DeadLetter {
 public:
  explicit DeadLetter(std::string path);

  void add(const changes::Record& change, std::string_view cause, std::string_view position);

  // Before the target commits, after it has, and when it will not.
  void sync();
  void keep() { kept_size_ = size_; }
  void discard();

 private:
  std::string path_;
  sys::UniqueFd file_;
  std::uint64_t size_;
  std::uint64_t kept_size_;
};

}  // namespace millrace::sink

#pragma once

#include <poll.h>

#include <cstdint>
#include <string>

#include "sys/fd.hpp"
#include "sys/units.hpp"

namespace millrace::govern {

// One try's stdout, held in a file. It comes through a pipe, since "> /dev/stdout" would empty a file.
class Capture {
 public:
  Capture();

  int sink() const { return pipe_.write_end.get(); }
  void started() { pipe_.write_end.reset(); }
  pollfd wanted() const { return {pipe_.read_end.get(), POLLIN, 0}; }
  void pump();

  // After the command's end, what it left in the background has `patience` to finish writing. Tells whether
  // the output has ended.
  bool finish(sys::Duration patience);

  std::uint64_t size() const { return size_; }
  std::string bytes() const;
  void print() const;

 private:
  sys::Pipe pipe_;
  sys::UniqueFd file_;
  std::uint64_t size_ = 0;
};

}  // namespace millrace::govern

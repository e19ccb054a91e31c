#pragma once

#include <poll.h>

#include <cstdint>
#include <string>

#include "sys/io/fd.hpp"
#include "sys/text/units.hpp"

namespace millrace::govern {

// One try's stdout, held in a file. It comes through a pipe, since "> /dev/stdout" would empty a file.
class OutputCapture {
 public:
  OutputCapture();

  int write_fd() const { return pipe_.write_end.get(); }
  void started() { pipe_.write_end.reset(); }
  pollfd poll_request() const { return {pipe_.read_end.get(), POLLIN, 0}; }
  void pump();

  // After the command's end, what it left in the background has `max_wait` to finish writing. Tells whether
  // the output has ended.
  bool finish(sys::Duration max_wait);

  std::uint64_t size() const { return size_; }
  std::string bytes() const;
  void print() const;

 private:
  sys::Pipe pipe_;
  sys::UniqueFd file_;
  std::uint64_t size_ = 0;
};

}  // namespace millrace::govern

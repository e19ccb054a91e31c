#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "changes/codec/record_parser.hpp"
#include "sys/io/fd.hpp"
#include "sys/text/units.hpp"

namespace millrace::sink {

// Reads and parses a descriptor on a thread of its own while the target works. Its queue is bounded, so a
// slow target fills the pipe and holds up the source.
class ReadAhead {
 public:
  ReadAhead(int fd, changes::Renamer rename);
  ~ReadAhead();

  // Null if nothing comes within `patience`. A fault in the input is thrown after all that preceded it.
  std::shared_ptr<const changes::Block> take(sys::Duration patience);

  // Whether all of the input has been taken.
  bool is_exhausted() const;

  // Whether the input is a file, or a pipe that its writer has left.
  bool is_finite() const;

 private:
  void read(changes::Renamer rename);

  int fd_;
  sys::Pipe wake_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<const changes::Block>> queue_;
  std::size_t weight_ = 0;
  bool has_ended_ = false;
  bool is_closing_ = false;
  std::exception_ptr fault_;
  std::jthread thread_;
};

}  // namespace millrace::sink

#pragma once

#include <poll.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>

#include "sys/fd.hpp"
#include "sys/units.hpp"

// The standard input and output of a command that may run more than once, or be replaced by another.
namespace millrace::govern {

// Our stdin, which each command gets from its start.
class Input {
 public:
  // Only a `replayed` input can be given to more than one command.
  explicit Input(bool replayed);

  // Reads all of it. A terminal counts as empty, and commands then get that.
  std::string digest();

  // The descriptor for the next command. Call started() once the command has it.
  int rewind();
  void started() { feed_.read_end.reset(); }

  // A pipe is copied only as the command reads it: it may never end, and what is left of it may be meant for
  // a "while read" loop around us. Call pump() when wanted() is ready, and stopped() when the command has
  // ended.
  pollfd wanted() const;
  void pump();
  void stopped();

 private:
  bool lends() const;
  void lend();
  bool collect_loan();
  void feed_from_spool();
  std::size_t spool(std::size_t most);

  enum class Way { as_it_is, by_seeking, by_spool };
  Way way_ = Way::as_it_is;
  int fd_ = STDIN_FILENO;
  std::uint64_t start_ = 0;
  sys::UniqueFd spool_;
  std::uint64_t spooled_ = 0;
  bool ended_ = false;
  sys::Pipe feed_;
  std::uint64_t fed_ = 0;
  bool is_pipe_ = false;
  std::optional<std::size_t> lent_;  // Until the feed is empty again: how much of it is also still in stdin.
};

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

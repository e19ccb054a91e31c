#pragma once

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "sys/io/fd.hpp"
#include "sys/text/units.hpp"

namespace millrace::govern {

std::size_t unread_bytes(int pipe);

// Our stdin, which each command gets from its start. Only what a command reads is taken from it: a pipe may
// never end, and the rest may be meant for a "while read" loop around us.
class ReplayableStdin {
 public:
  // This much of a pipe or socket can be examined without taking any of it.
  static constexpr std::uint64_t kLookahead = 16 << 10;

  // With `once` there is one command, which gets stdin itself. With `cached` a terminal counts as empty.
  enum class Use { once, replayed, cached };
  explicit ReplayableStdin(Use use);

  // The descriptor for the next command. Call started() once the command has it.
  int rewind();
  void started() { feed_.read_end.reset(); }

  // Call pump() with the events that poll_request() has had, and stopped() when the command has ended.
  pollfd poll_request() const;
  void pump(short events);
  void stopped();

  // What the last command read.
  struct Consumption {
    std::uint64_t length = 0;  // How far it moved through the input.
    bool is_whole = false;     // It may depend on all of the input, and on where that ends.
  };
  Consumption consumption() const { return consumption_; }

  // Leaves stdin as a command would that read `length` bytes, which look_ahead() must have seen.
  void skip(std::uint64_t length);

  // A command can read a regular file anywhere, so that counts whole or not at all.
  bool is_file() const { return type_ == FileType::file; }
  std::uint64_t file_offset() const { return start_; }
  const std::string& file_digest();
  bool file_has_changed() const;

  // For all other input: waits until its first `length` bytes or its end can be seen, or until nothing has
  // come for `max_wait`. Beyond kLookahead, it takes from stdin all but the last of these bytes.
  void look_ahead(std::uint64_t length, sys::Duration max_wait, const std::function<bool()>& cancelled);
  std::uint64_t bytes_seen() const { return spooled_ + peeked_.size(); }
  bool end_seen() const { return ended_ || ends_after_peeked_; }
  std::string digest_of_first(std::uint64_t length) const;

 private:
  // A device cannot be examined without reading it, but then nobody else waits for its bytes.
  enum class FileType { inherited, file, pipe, socket, device };

  void watch_file();
  std::optional<std::string> peek(std::size_t most);
  void feed_next();
  void consume_what_was_read(std::size_t unread);
  void feed_from_spool();
  std::size_t feed(std::string_view bytes);
  void end_feed();
  std::size_t spool(std::size_t most);

  const Use use_;
  FileType type_ = FileType::inherited;
  int fd_ = STDIN_FILENO;
  Consumption consumption_;

  // Of a file.
  struct stat status_{};
  std::uint64_t start_ = 0;
  std::string file_digest_;
  sys::UniqueFd inotify_;  // Readable once the file has been read or opened.

  // Of the others: what was taken from stdin, and what is known to follow.
  sys::UniqueFd spool_;
  std::uint64_t spooled_ = 0;
  bool ended_ = false;
  std::string peeked_;
  bool ends_after_peeked_ = false;

  // The command's stdin is a pipe of one page, which is writable only when it is empty. We lend it a copy of
  // the next bytes of stdin, and take them from stdin once it has read them.
  sys::Pipe feed_;
  std::uint64_t fed_ = 0;  // Not counting a loan.
  std::optional<std::size_t>
      fed_unconsumed_;  // Until the feed is empty again: how much of it is also still in stdin.
};

}  // namespace millrace::govern

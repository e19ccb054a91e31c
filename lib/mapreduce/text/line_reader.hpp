#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "mapreduce/activity.hpp"
#include "mapreduce/bytes.hpp"
#include "mapreduce/job.hpp"
#include "sys/fd.hpp"
#include "sys/stream.hpp"

namespace millrace::mapreduce {

// The content of a part of an input, decompressed. It fails if the file is not as it was when listed.
class InputSource final : public sys::Source {
 public:
  InputSource(const Input& input, std::uint64_t begin, std::uint64_t end, Activity& activity);
  ~InputSource() override;

  std::size_t read(std::span<char> into) override;
  const std::string& name() const override;

  // How many lines of the file come before this part. It reads them, so it is for messages only.
  std::uint64_t lines_before() const;
  bool starts_file() const;
  bool ends_file() const;

 private:
  class Stored;
  Activity& activity_;
  std::unique_ptr<Stored> stored_;
  std::unique_ptr<sys::Source> decompressed_;
};

// Refuses a file whose `start` shows that its words and cells are not there to be read as UTF-8.
void require_plain_text(std::string_view start, const std::string& name);

// Turns each CRLF of `text` into LF, in place, and returns the new size.
std::size_t drop_carriage_returns(std::span<char> text);

// A part of an input as clean lines: no byte order mark, no CR before a newline, and a newline at the end.
class LineReader {
 public:
  LineReader(const Input& input, std::uint64_t begin, std::uint64_t end, Activity& activity);

  // Some whole lines, followed by kSlack, which last until the next call. Empty at the end.
  std::string_view next();

  // Has next() return the last `size` bytes again, with more lines after them if there are any.
  void put_back(std::size_t size) { returned_ -= size; }
  bool at_end() const { return ended_; }

  bool at_file_start() const { return bytes_ == 0 && source_.starts_file(); }
  bool at_file_end() const { return ended_ && source_.ends_file(); }
  const std::string& name() const { return source_.name(); }

  void skip_lines(std::uint64_t count);

  // "FILE:LINE" for a byte of what next() returned.
  std::string place_of(const char* byte) const;

  // What has been passed so far.
  std::uint64_t lines() const { return lines_; }
  std::uint64_t bytes() const { return bytes_; }

 private:
  void read_more();

  InputSource source_;
  Pages buffer_;
  std::size_t returned_ = 0;  // The buffer holds: what was returned, lines put back, a part of a line.
  std::size_t whole_ = 0;
  std::size_t filled_ = 0;
  bool may_have_mark_;
  bool ended_ = false;
  std::uint64_t lines_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace millrace::mapreduce

#pragma once

#include <string>
#include <string_view>

#include "mapreduce/bytes.hpp"
#include "mapreduce/job.hpp"
#include "mapreduce/progress_reporter.hpp"
#include "mapreduce/text/input_source.hpp"

namespace millrace::mapreduce {

// A part of an input as clean lines (see cleaning.hpp), each with its newline. Unless the format is raw, it
// refuses what is not text.
class LineReader {
 public:
  LineReader(const InputFile& input, std::uint64_t begin, std::uint64_t end, const TextFormat& format,
             ProgressReporter& reporter);

  // For a reader to which it does not matter where lines end.
  void allow_lone_carriage_returns() { refuses_carriage_returns_ = false; }

  // Refuses the file as one whose lines end in CR alone, unless that is allowed.
  void refuse_carriage_returns() const;

  // Some whole lines, followed by kSlack, which last until the next call. Empty at the end.
  std::string_view next();

  // Has next() return the last `size` bytes again, with more lines after them if there are any.
  void put_back(std::size_t size) { returned_ -= size; }
  bool at_end() const { return ended_; }

  // Whether the file goes on past the end, which may then be within a record.
  bool is_cut_short() const { return ended_ && source_.ends_file() && source_.has_grown(); }
  std::uint64_t end_offset() const { return source_.end(); }
  const std::string& name() const { return source_.name(); }

  void skip_lines(std::uint64_t count);

  // "FILE:LINE" for a byte of what next() returned.
  std::string place_of(const char* byte) const;

  // What has been passed so far.
  std::uint64_t lines() const { return lines_; }
  std::uint64_t bytes() const { return bytes_; }

  // That, and the lines that next() returned last and that were not put back.
  std::uint64_t lines_taken() const;

 private:
  void read_more();
  void shorten_hole();
  void end_last_line();
  void clean(std::size_t end);

  InputSource source_;
  PageBuffer buffer_;
  std::size_t returned_ = 0;  // The buffer holds: what was returned, lines put back, a part of a line.
  std::size_t whole_ = 0;
  std::size_t filled_ = 0;
  bool raw_;
  bool refuses_carriage_returns_;
  bool before_file_start_;
  bool ended_ = false;
  std::uint64_t lines_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace millrace::mapreduce

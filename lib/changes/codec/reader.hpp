#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "changes/codec/record_parser.hpp"
#include "changes/record.hpp"
#include "sys/io/stream.hpp"

namespace millrace::changes {

// Reads a change stream (millrace-stream(5)) from a pipe or file, and returns the parsed records in blocks.
// It checks each record, but not the order of the records.
class Reader {
 public:
  // `input` must outlive the reader.
  explicit Reader(sys::Source& input, Renamer rename = {}) : input_(input), parser_(std::move(rename)) {}

  // Waits for a record, and returns it with all others that have arrived, or null at the end of the input. A
  // bad line throws once the records before it have been returned. A last line that was cut off is dropped,
  // which leaves the stream without its `end`.
  std::shared_ptr<const RecordBlock> next();

 private:
  bool fill();
  void require_possible_record() const;
  std::size_t parse_lines(std::string_view lines);

  sys::Source& input_;
  RecordParser parser_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t whole_ = 0;  // Where the last whole line in the buffer ends.
  std::size_t end_ = 0;
  bool at_end_ = false;
  std::uint64_t line_number_ = 0;
  std::optional<std::string> fault_;
};

}  // namespace millrace::changes

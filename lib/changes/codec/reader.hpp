#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "changes/codec/record_parser.hpp"
#include "changes/record.hpp"
#include "sys/io/stream.hpp"

namespace millrace::changes {

// Reads the records of millrace-stream(5). It checks each of them, but not their order.
class Reader {
 public:
  // `input` must outlive the reader.
  explicit Reader(sys::Source& input, Renamer rename = {}) : input_(input), parser_(std::move(rename)) {}

  // Waits for one record, and returns it with those that have arrived with it, or null at the end of the
  // input. A bad line is thrown once all before it has been returned. A last line that was cut off is
  // dropped, which leaves the stream without its end.
  std::shared_ptr<const Block> next();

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

#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// CSV as in RFC 4180, with LF or CRLF line ends. As in spreadsheets, a quote is special only where it opens
// a field (spaces aside), so that 5" disk is plain text.
namespace millrace::sys {

// A field takes sixteen bytes of memory, however short it is.
inline constexpr std::size_t kMostFields = 10'000'000;

// Just past the line end of the record that `text` starts with, or npos if it has none. With
// `inside_quotes`, `text` starts in the middle of a quoted field.
std::size_t csv_record_end(std::string_view text, char separator, bool inside_quotes = false);

class CsvParser {
 public:
  explicit CsvParser(char separator = ',') : separator_(separator) {}

  // Takes the record that `text` starts with, and returns its size with its line end. Returns 0 if `text`
  // ends before that line end. Throws an Error, to which the caller adds the place, for text after a
  // closing quote and for more than kMostFields.
  std::size_t parse(std::string_view text);

  // Without their quotes. They point into `text` or into this object, and last until the next parse().
  const std::vector<std::string_view>& fields() const { return fields_; }

 private:
  void undouble_quotes(std::size_t record_size);

  char separator_;
  std::vector<std::string_view> fields_;
  std::vector<std::size_t> with_doubled_quotes_;
  std::string unescaped_;
};

}  // namespace millrace::sys

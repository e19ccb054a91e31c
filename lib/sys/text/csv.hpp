#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// CSV as in RFC 4180, with LF or CRLF line ends. As in spreadsheets, a quote is special only where it opens
// a field (spaces aside), so that 5" disk is plain text.
namespace millrace::sys {

// Limits memory, since even an empty field takes sixteen bytes.
inline constexpr std::size_t kMostFields = 10'000'000;

// Returns the offset just past the first record of `text` and its line end, or npos if the record is
// incomplete. With `inside_quotes`, `text` starts in the middle of a quoted field.
std::size_t csv_record_end(std::string_view text, char separator, bool inside_quotes = false);

// Splits one CSV record at a time into fields.
class CsvParser {
 public:
  explicit CsvParser(char separator = ',') : separator_(separator) {}

  // Parses the first record of `text`, and returns its size including the line end, or 0 if the record is
  // incomplete. Throws an Error for text after a closing quote and for more than kMostFields fields. The
  // caller adds the file and line to that message.
  std::size_t parse(std::string_view text);

  // Returns the fields without their quotes. They point into `text` or into this object, and are valid until
  // the next parse().
  const std::vector<std::string_view>& fields() const { return fields_; }

 private:
  void undouble_quotes(std::size_t record_size);

  char separator_;
  std::vector<std::string_view> fields_;
  std::vector<std::size_t> with_doubled_quotes_;
  std::string unescaped_;
};

}  // namespace millrace::sys

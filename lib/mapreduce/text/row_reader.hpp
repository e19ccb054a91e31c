#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "mapreduce/job.hpp"
#include "mapreduce/text/line_reader.hpp"
#include "mapreduce/text/scan.hpp"
#include "sys/text/csv.hpp"

namespace millrace::mapreduce {

// A quote that is never closed would otherwise draw the whole file into memory.
inline constexpr std::size_t kLargestQuotedRow = 128 << 20;

// The result of RowReader's fastest path: consecutive rows that all have the same number of fields and need
// no unquoting. It gives only the offsets at which their fields end, so that a caller can take the few
// columns that it needs without looking at the others.
struct RegularRows {
  std::size_t count = 0;
  const char* base = nullptr;
  // For each field of each row in turn, the offset from `base` at which it ends.
  const std::uint32_t* field_ends = nullptr;
};

// Splits the lines of a LineReader into rows and fields, for TSV, CSV and -W. It leaves out comments.
//
// The fast path steps through the separators, newlines and quotes that the ByteScanner has found. It handles
// quotes around a whole field and doubled quotes inside one. A row with any other quote goes to
// sys::CsvParser, and a row with the escape character to parse_escaped_row().
class RowReader {
 public:
  // `format` must outlive the reader.
  RowReader(LineReader& lines, const TextFormat& format);

  // From now on a malformed row is no error. The fields of such a row must not be relied on.
  void be_lenient() { lenient_ = true; }

  // From now on a malformed row is not an error if it is clear where it ends. fault() then says what is wrong
  // with the current row, and is otherwise empty.
  void report_faults() { reports_faults_ = format_.escape_character() == '\0'; }
  const std::string& fault() const { return fault_; }

  // Sets two bytes to look for, such as a backslash and a quote. has_watched_bytes() then tells whether the
  // current row may contain either.
  void watch_for(char a, char b) { watched_ = {a, b}; }
  bool has_watched_bytes() const { return has_watched_bytes_; }

  bool next() {
    while (!next_in_block()) {
      if (!next_block()) return false;
    }
    return true;
  }

  // The steps of next(), for a caller that keeps the text of several rows, which is valid until next_block().
  // Both return false at the end.
  bool next_block();
  bool at_end_of_block() const { return rest_ == end_; }
  [[gnu::always_inline]] bool next_in_block() {
    while (rest_ != end_) {
      row_ = rest_;
      if (has_unusual_lines_ ? split_unusual_row() : (split_plain_row() && !is_escaped()) || split_any_row())
        return true;
    }
    return false;
  }

  // Whether it is certain that no field of this block has a tab, a newline or a backslash.
  bool has_plain_fields() const { return has_plain_fields_; }

  // Whether take_regular_rows() may be called.
  bool has_regular_rows() const { return rest_ >= regular_from_ && rest_ != end_; }

  // Takes the next rows for as long as they have `width` fields and `is_ordinary(first field)`, and stores
  // their texts, without the newline. It may take none, and next_in_block() can always go on.
  template <typename Test>
  RegularRows take_regular_rows(std::size_t width, std::span<std::string_view> texts, Test is_ordinary) {
    if (static_cast<std::size_t>(marks_end_ - mark_) < width) {
      scanned_ = rest_;
      scan_more();
    }
    const char* const base = piece_;
    const std::uint32_t* const first_marks = mark_;
    const std::size_t most = std::min(texts.size(), static_cast<std::size_t>(marks_end_ - mark_) / width);
    const char* start = rest_;
    std::size_t count = 0;
    for (const std::uint32_t* marks = first_marks; count < most; ++count, marks += width) {
      const char* const end = base + marks[width - 1];
      if (*end != '\n' || !is_ordinary(std::string_view(start, base + marks[0]))) break;
      texts[count] = {start, end};
      start = end + 1;
    }
    // Two short rows may have looked like one.
    if (scanner().count_newlines({rest_, start}) != count) {
      regular_from_ = start;
      return {};
    }
    mark_ += count * width;
    rest_ = start;
    return {count, base, first_marks};
  }

  // Like next(), but skips blank rows.
  bool next_filled() {
    while (next()) {
      if (!is_blank()) return true;
    }
    return false;
  }

  // The unquoted fields. Each is padded, and valid until next().
  std::span<const std::string_view> fields() const { return {fields_.data(), field_count_}; }
  std::string_view first_field() const { return fields_[0]; }
  std::string_view text() const { return {row_, rest_}; }
  std::string place() const { return lines_.place_of(row_); }

  bool is_blank() const {
    for (const std::string_view field : fields()) {
      for (const char byte : field) {
        if (byte != ' ' && byte != '\t') return false;
      }
    }
    return true;
  }

  // A hint about --escape for an error message, if a backslash in `text`, a part of this row, may be the
  // cause.
  std::string_view hint_at_escapes(std::string_view text) const;

  // Forgets the fault of the current row.
  void clear_fault() { fault_.clear(); }

  // Puts the rows after the current one back into the LineReader.
  void stop() { lines_.put_back(static_cast<std::size_t>(end_ - rest_)); }

 private:
  // The next separator, newline or quote, or null at the end of the block.
  const char* next_mark() {
    if (mark_ == marks_end_ && !scan_more()) [[unlikely]] {
      return nullptr;
    }
    return piece_ + *mark_++;
  }

  const char* next_quote() {
    const char* mark = nullptr;
    while ((mark = next_mark()) != nullptr && *mark != '"') continue;
    return mark;
  }

  // Call this when `field` ends at a doubled quote. It copies the whole field to `room` with single quotes,
  // and returns the closing quote, or null if there is none.
  const char* undouble_quotes(std::string_view& field, char*& room) {
    const char* const copy = room;
    const char* from = field.data();
    const char* quote = from + field.size();
    while (quote[1] == '"') {
      room = std::copy(from, quote + 1, room);
      from = next_mark() + 1;
      if ((quote = next_quote()) == nullptr) return nullptr;
    }
    room = std::copy(from, quote, room);
    field = {copy, room};
    return quote;
  }

  [[gnu::always_inline]] bool split_plain_row() {
    std::size_t count = 0;
    char* room = unquoted_.data();
    for (const char* start = rest_;;) {
      const char* mark = next_mark();
      std::string_view field(start, mark);
      if (*mark == quote_) {
        if (mark != start || (mark = next_quote()) == nullptr) return false;
        field = {start + 1, mark};
        if (mark[1] == '"') mark = undouble_quotes(field, room);
        if (mark == nullptr || (mark[1] != separator_ && mark[1] != '\n')) return false;
        mark = next_mark();
      }
      if (count == fields_.size()) [[unlikely]] {
        make_room(count + 1);
      }
      fields_[count++] = field;
      start = mark + 1;
      if (*mark == '\n') {
        field_count_ = count;
        rest_ = start;
        return true;
      }
    }
  }

  bool is_escaped() const {
    return has_escapes_ && text().find(format_.escape_character()) != std::string_view::npos;
  }

  void make_room(std::size_t fields);
  bool split_unusual_row();
  void split_at_blanks();
  bool scan_more();
  bool split_any_row();
  std::size_t parse(std::string_view text);
  void move_to(const char* row);

  LineReader& lines_;
  const TextFormat& format_;
  char separator_;
  int quote_;  // Outside CSV, a value that equals no byte.
  sys::CsvParser csv_;
  std::vector<std::string_view> unescaped_;
  bool has_unusual_lines_;  // There may be comments, or fields are separated by blanks.
  bool lenient_ = false;
  bool reports_faults_ = false;
  std::string fault_;
  std::array<char, 2> watched_{};
  bool has_watched_bytes_ = false;  // This and the next two describe the whole block.
  bool has_escapes_ = false;
  bool has_plain_fields_ = false;
  const char* regular_from_ = nullptr;  // take_regular_rows() is of no use before this.
  const char* start_ = nullptr;
  const char* row_ = nullptr;
  const char* rest_ = nullptr;
  const char* end_ = nullptr;
  const char* piece_ = nullptr;
  const char* scanned_ = nullptr;
  Offsets marks_;
  const std::uint32_t* mark_ = nullptr;
  const std::uint32_t* marks_end_ = nullptr;
  std::vector<std::string_view> fields_;
  std::size_t field_count_ = 0;
  PageBuffer unquoted_{1024};
};

}  // namespace millrace::mapreduce

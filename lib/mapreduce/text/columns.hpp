#pragma once

#include <span>
#include <string>
#include <vector>

#include "mapreduce/job.hpp"
#include "mapreduce/text/line_reader.hpp"
#include "mapreduce/text/scan.hpp"
#include "sys/csv.hpp"

// Rows and columns of TSV and CSV.
namespace millrace::mapreduce {

// A file's first row that is not blank.
struct Header {
  std::string text;                // With its newline. Empty if the file has no such row.
  std::uint64_t lines = 0;         // Up to its end, blank ones included.
  std::vector<std::string> names;  // Without the spaces around them.
  bool padded = false;             // There were such spaces, so those around keys are no data either.
};

Header read_header(const Input& input, const TextFormat& format);

// The index of the column that a user gave by number or name.
std::size_t find_column(const std::string& column, const Header& header, const Input& input,
                        const TextFormat& format);

// Cuts the lines of a LineReader into rows of fields, and skips the blank ones.
//
// It walks from one separator, newline or quote to the next, as the scanner found them. A row with a quote
// anywhere but around a whole field, or doubled inside it, goes to the general CSV parser.
class RowReader {
 public:
  RowReader(LineReader& lines, const TextFormat& format);

  bool next() {
    for (;;) {
      if (rest_ == end_ && !refill()) return false;
      row_ = rest_;
      if ((split_plain_row() || split_any_row()) && !is_blank()) return true;
    }
  }

  // Without their quotes. Each is followed by kSlack, and lasts until next().
  std::span<const std::string_view> fields() const { return {fields_.data(), field_count_}; }
  std::string_view text() const { return {row_, rest_}; }
  std::string place() const { return lines_.place_of(row_); }

  // Leaves the rows after this one to the LineReader.
  void stop() { lines_.put_back(static_cast<std::size_t>(end_ - rest_)); }

 private:
  // Null at the end of the text.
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

  // `field` ends before a doubled quote. Makes it a copy at `room` of all its text, and returns the quote
  // that closes it, or null.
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

  bool split_plain_row() {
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

  bool is_blank() const {
    for (const std::string_view field : fields()) {
      for (const char byte : field) {
        if (byte != ' ' && byte != '\t') return false;
      }
    }
    return true;
  }

  void make_room(std::size_t fields);
  bool refill();
  bool scan_more();
  bool split_any_row();

  LineReader& lines_;
  char separator_;
  int quote_;  // Equal to no byte outside CSV.
  sys::CsvParser csv_;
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
  Pages unquoted_{1024};
};

}  // namespace millrace::mapreduce

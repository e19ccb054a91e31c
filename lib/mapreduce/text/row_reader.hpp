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

// Rows and columns of TSV and CSV.
namespace millrace::mapreduce {

// Cuts the lines of a LineReader into rows of fields.
//
// It walks from one separator, newline or quote to the next, as the scanner found them. A row with a quote
// anywhere but around a whole field, or doubled inside it, goes to the general CSV parser, and one with
// the escape character to that of escapes.hpp.
class RowReader {
 public:
  RowReader(LineReader& lines, const TextFormat& format);

  // A row that is not well formed is then no error, though its fields mean nothing.
  void be_lenient() { lenient_ = true; }

  // Has has_watched_bytes() tell whether the row may hold one of these two.
  void watch_for(char a, char b) { watched_ = {a, b}; }
  bool has_watched_bytes() const { return has_watched_bytes_; }

  [[gnu::always_inline]] bool next() {
    for (;;) {
      if (rest_ == end_ && !refill()) return false;
      row_ = rest_;
      if ((split_plain_row() && !is_escaped()) || split_any_row()) return true;
    }
  }

  // Passes over blank rows.
  bool next_filled() {
    while (next()) {
      if (!is_blank()) return true;
    }
    return false;
  }

  // Without their quotes. Each is followed by kSlack, and lasts until next().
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

  // For a message about `text`, a part of this row: names --escape if a backslash may be the cause.
  std::string_view hint_at_escapes(std::string_view text) const;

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
  bool refill();
  bool scan_more();
  bool split_any_row();
  std::size_t parse(std::string_view text);
  void move_to(const char* row);

  LineReader& lines_;
  TextFormat format_;
  char separator_;
  int quote_;  // Equal to no byte outside CSV.
  sys::CsvParser csv_;
  std::vector<std::string_view> unescaped_;
  bool lenient_ = false;
  std::array<char, 2> watched_{};
  bool has_watched_bytes_ = false;  // These two are of all the lines between start_ and end_.
  bool has_escapes_ = false;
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

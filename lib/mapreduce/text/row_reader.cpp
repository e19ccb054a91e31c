#include "mapreduce/text/row_reader.hpp"

#include <algorithm>
#include <cstring>

#include "mapreduce/errors.hpp"
#include "mapreduce/text/escapes.hpp"

namespace millrace::mapreduce {

RowReader::RowReader(LineReader& lines, const TextFormat& format)
    : lines_(lines),
      format_(format),
      separator_(format.separator),
      quote_(format.csv ? '"' : 256),
      csv_(format.separator),
      has_unusual_lines_(!format.comment.empty() || format.syntax == RecordSyntax::blanks) {}

void RowReader::make_room(std::size_t fields) {
  if (fields > sys::kMostFields) refuse("{}: the row has more than {} fields", place(), sys::kMostFields);
  if (fields > fields_.size()) fields_.resize(std::min(2 * fields + 8, sys::kMostFields));
}

bool RowReader::next_block() {
  const std::string_view text = lines_.next();
  start_ = rest_ = scanned_ = text.data();
  end_ = text.data() + text.size();
  mark_ = marks_end_;
  const char escape = format_.escape_character();
  if (format_.csv || escape != '\0') unquoted_.reserve(text.size());
  has_escapes_ = escape != '\0' && text.find(escape) != std::string_view::npos;
  const auto has_any = [&](char a, char b, char c) {
    return scanner().find_first(text, a, b, c) < text.size();
  };
  const bool splits_at_tabs = separator_ == '\t' || format_.syntax == RecordSyntax::blanks;
  has_plain_fields_ = !has_escapes_ && !has_any('\\', '"', splits_at_tabs ? '"' : '\t');
  has_watched_bytes_ =
      !has_plain_fields_ && watched_[0] != '\0' && has_any(watched_[0], watched_[1], watched_[1]);
  const bool has_quotes = !has_plain_fields_ && format_.csv && has_any('"', '"', '"');
  const bool is_regular =
      !has_escapes_ && !has_watched_bytes_ && !has_quotes && format_.syntax != RecordSyntax::blanks;
  regular_from_ = is_regular ? start_ : end_;
  return !text.empty();
}

bool RowReader::scan_more() {
  const char third = format_.csv ? '"' : format_.syntax == RecordSyntax::blanks ? '\t' : '\n';
  do {
    if (scanned_ == end_) return false;
    piece_ = scanned_;
    scanned_ += std::min(kScanSize, static_cast<std::size_t>(end_ - piece_));
    mark_ = marks_.data();
    marks_end_ = mark_ + scanner().find_bytes({piece_, scanned_}, separator_, '\n', third, marks_);
  } while (mark_ == marks_end_);
  return true;
}

// Returns false if the line is a comment, or as split_any_row() does.
bool RowReader::split_unusual_row() {
  const std::string_view text(row_, end_);
  if (!format_.comment.empty() && text.starts_with(format_.comment)) {
    move_to(row_ + text.find('\n') + 1);
    return false;
  }
  if (format_.syntax != RecordSyntax::blanks) return (split_plain_row() && !is_escaped()) || split_any_row();
  split_at_blanks();
  return true;
}

// A blank line has one empty field, as in the other formats.
void RowReader::split_at_blanks() {
  std::size_t count = 0;
  for (const char* start = rest_;;) {
    const char* const mark = next_mark();
    if (count == fields_.size()) make_room(count + 1);
    fields_[count] = {start, mark};
    count += mark != start ? 1 : 0;
    start = mark + 1;
    if (*mark == '\n') {
      field_count_ = std::max<std::size_t>(count, 1);
      rest_ = start;
      return;
    }
  }
}

// Returns false if the row goes on in lines that are still to be read.
bool RowReader::split_any_row() {
  const std::string_view text(rest_ = row_, end_);
  std::size_t size = 0;
  try {
    size = parse(text);
  } catch (const sys::Error& error) {
    const std::string fault =
        fmt::format("{}{}", error.what(), hint_at_escapes(text.substr(0, text.find('\n'))));
    if (!lenient_ && !reports_faults_) refuse("{}: {}", place(), fault);
    size = sys::csv_record_end(text, separator_);
    if (size == std::string_view::npos) size = 0;
    if (size > 0 && reports_faults_) fault_ = fault;
  }
  if (size == 0 && lenient_ && lines_.at_end() && !lines_.is_cut_short()) size = text.size();
  if (size > 0) {
    move_to(rest_ + size);
    return true;
  }
  if (!lines_.is_cut_short()) {
    if (lines_.at_end() || text.size() > kLargestQuotedRow) {
      refuse("{}: {}{}{}", place(),
             format_.csv ? "a quote is not closed" : "the row ends in an escape, and is not finished",
             lines_.at_end() ? "" : " within 128M", hint_at_escapes(text.substr(0, text.find('\n'))));
    }
    stop();
  }
  rest_ = end_;
  return false;
}

// Returns the size of the row, or 0 if `text` ends before it does.
std::size_t RowReader::parse(std::string_view text) {
  fields_.resize(std::max<std::size_t>(fields_.size(), 1));
  fields_[0] = text.substr(0, 1);  // A placeholder for a row that cannot be parsed.
  field_count_ = 1;
  const std::size_t size =
      has_escapes_ ? parse_escaped_row(text, format_, unquoted_.data(), unescaped_) : csv_.parse(text);
  if (size == 0) return 0;
  const std::vector<std::string_view>& parsed = has_escapes_ ? unescaped_ : csv_.fields();
  make_room(parsed.size());
  field_count_ = 0;
  char* next = unquoted_.data();
  for (const std::string_view field : parsed) {
    // The CSV parser's fields are not padded, so they are copied.
    if (!has_escapes_) std::copy(field.begin(), field.end(), next);
    fields_[field_count_++] = {next, field.size()};
    next += field.size();
  }
  return size;
}

// Continues at `row`, which may lie before or after the position that the scanner has reached.
void RowReader::move_to(const char* row) {
  rest_ = row;
  if (row >= scanned_ || row < piece_) {
    scanned_ = row;
    mark_ = marks_end_;
    return;
  }
  while (mark_ != marks_.data() && piece_ + mark_[-1] >= row) --mark_;
  while (mark_ != marks_end_ && piece_ + *mark_ < row) ++mark_;
}

std::string_view RowReader::hint_at_escapes(std::string_view text) const {
  const std::string_view before(start_, row_);
  const bool has_backslash =
      text.find('\\') != std::string_view::npos || before.ends_with("\\\n") || before.ends_with("\\\"\n");
  return has_backslash && !format_.escape ? " (if a backslash is an escape here, use --escape '\\')" : "";
}

}  // namespace millrace::mapreduce

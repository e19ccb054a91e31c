#include "mapreduce/text/columns.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>

#include "mapreduce/errors.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {
namespace {

// A quote that is never closed would otherwise draw the whole file into memory.
constexpr std::size_t kLargestQuotedRow = 128 << 20;

std::string guess_remedy(const Header& header, const TextFormat& format) {
  if (header.names.size() == 1) {
    if (header.text.starts_with("sep=")) return "remove that line, and give its separator with -t";
    if (header.text.find(';') != std::string::npos) return "if its separator is ';', use --csv -t ';'";
    if (header.text.find('\t') != std::string::npos) return "if its separator is a tab, use -t '\\t'";
    if (header.text.find('|') != std::string::npos) return "if its separator is '|', use -t '|'";
    if (header.text.find(',') != std::string::npos) return "if its separator is ',', use --csv";
  }
  if (!format.csv && header.text.find('"') != std::string::npos) return "for quoted names, use --csv";
  return "check the name, and remove any title above the header";
}

void require_readable_rows(std::string_view start, const LineReader& lines) {
  require_plain_text(start, lines.name());
  const bool is_one_line = lines.at_file_end() && start.find('\n') + 1 == start.size();
  if (is_one_line && start.find('\r') != std::string_view::npos) {
    refuse("{}: its lines end in CR alone: convert it with tr '\\r' '\\n'", lines.name());
  }
}

// Equal for names that differ only in letter case or in how accents are composed. Text that is not UTF-8
// stays as it is.
std::string fold_case(const std::string& name) {
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(name.data()), static_cast<utf8proc_ssize_t>(name.size()),
      &folded, static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(folded, std::free);
  return size < 0 ? name : std::string(folded, folded + size);
}

}  // namespace

Header read_header(const Input& input, const TextFormat& format) {
  Activity unwatched;
  LineReader lines(input, 0, input.size, unwatched);
  RowReader rows(lines, format);
  Header header;
  if (!rows.next()) return header;
  header.text = rows.text();
  for (const std::string_view field : rows.fields()) {
    header.names.emplace_back(sys::trim(field));
    header.padded |= header.names.back() != field;
  }
  rows.stop();
  lines.next();
  header.lines = lines.lines();
  return header;
}

std::size_t find_column(const std::string& column, const Header& header, const Input& input,
                        const TextFormat& format) {
  const auto number = sys::to_number<std::uint32_t>(column);
  if (number && *number > 0 && (!format.header || *number <= header.names.size())) return *number - 1;
  for (const bool exactly : {true, false}) {
    const auto matches = [&](const std::string& name) {
      return exactly ? name == column : fold_case(name) == fold_case(column);
    };
    const auto found = std::find_if(header.names.begin(), header.names.end(), matches);
    if (found == header.names.end()) continue;
    if (std::any_of(found + 1, header.names.end(), matches)) {
      refuse("{}:{}: the header has two columns named {}: give its number", input.name, header.lines,
             excerpt(column));
    }
    return static_cast<std::size_t>(found - header.names.begin());
  }
  refuse("{}:{}: there is no column {} in the header {}: {}", input.name, header.lines, excerpt(column),
         excerpt(sys::trim(header.text), 200), guess_remedy(header, format));
}

RowReader::RowReader(LineReader& lines, const TextFormat& format)
    : lines_(lines), separator_(format.separator), quote_(format.csv ? '"' : 256), csv_(format.separator) {}

void RowReader::make_room(std::size_t fields) {
  if (fields > sys::kMostFields) refuse("{}: the row has more than {} fields", place(), sys::kMostFields);
  if (fields > fields_.size()) fields_.resize(std::min(2 * fields + 8, sys::kMostFields));
}

bool RowReader::refill() {
  const std::string_view text = lines_.next();
  if (lines_.at_file_start()) require_readable_rows(text, lines_);
  rest_ = scanned_ = text.data();
  end_ = text.data() + text.size();
  mark_ = marks_end_;
  if (quote_ == '"') unquoted_.reserve(text.size());
  return !text.empty();
}

bool RowReader::scan_more() {
  do {
    if (scanned_ == end_) return false;
    piece_ = scanned_;
    scanned_ += std::min(kScanSize, static_cast<std::size_t>(end_ - piece_));
    mark_ = marks_.data();
    marks_end_ = mark_ + scanner().find_bytes({piece_, scanned_}, separator_, '\n',
                                              quote_ == '"' ? '"' : '\n', marks_);
  } while (mark_ == marks_end_);
  return true;
}

// Returns false if the row goes on in lines that are still to be read.
bool RowReader::split_any_row() {
  const std::string_view text(rest_, end_);
  std::size_t size = 0;
  try {
    size = csv_.parse(text);
  } catch (const sys::Error& error) {
    refuse("{}: {}", place(), error.what());
  }
  if (size == 0) {
    if (lines_.at_end() || text.size() > kLargestQuotedRow) {
      refuse("{}: a quote is not closed{}", place(), lines_.at_end() ? "" : " within 128M");
    }
    stop();
    rest_ = end_;
    return false;
  }
  // The parser's fields lack the slack.
  make_room(csv_.fields().size());
  field_count_ = 0;
  char* next = unquoted_.data();
  for (const std::string_view field : csv_.fields()) {
    fields_[field_count_++] = {next, field.size()};
    next = std::copy(field.begin(), field.end(), next);
  }
  rest_ += size;
  if (rest_ >= scanned_) {
    scanned_ = rest_;
    mark_ = marks_end_;
  } else {
    while (mark_ != marks_end_ && piece_ + *mark_ < rest_) ++mark_;
  }
  return true;
}

}  // namespace millrace::mapreduce

#include "mapreduce/worker/column_mapper.hpp"

#include "mapreduce/errors.hpp"
#include "mapreduce/worker/collectors.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

// May answer yes for a cell that has no tab, newline or backslash, but never no for one that has.
bool may_need_escapes(std::string_view cell) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t found = 0;
  for (std::size_t at = 0; at < cell.size(); at += 8) {
    const auto bytes = load<std::uint64_t>(cell.data() + at);
    const auto within = static_cast<std::uint64_t>(leading_bytes(std::min<std::size_t>(cell.size() - at, 8)));
    const std::uint64_t slashes = bytes ^ (kOnes * '\\');
    found |= (((bytes - kOnes * ('\n' + 1)) & ~bytes) | ((slashes - kOnes) & ~slashes)) & within;
  }
  return (found & kOnes * 0x80) != 0;
}

// Whether the row's first or second cell labels it as a row of totals. Checking four letters first rules out
// nearly all rows.
[[gnu::always_inline]] inline bool is_total(std::span<const std::string_view> fields, bool has_header) {
  if (fields.size() < 2) return false;
  std::string_view label = fields[fields[0].empty() ? 1 : 0];
  const std::uint32_t start = load<std::uint32_t>(label.data()) | 0x20202020;
  if (start != load<std::uint32_t>("tota") && start != load<std::uint32_t>("gran")) [[likely]]
    return false;
  // Without a header the file may be a plain list of words, in which "total" is data.
  if (!has_header && label.starts_with('t')) return false;
  label = label.substr(0, label.find_last_not_of(": ") + 1);
  return sys::equal_ignoring_case(label, "total") || sys::equal_ignoring_case(label, "totals") ||
         sys::equal_ignoring_case(label, "grand total");
}

}  // namespace

ColumnMapper::ColumnMapper(const Job& job, const InputFile& input, const FileHeader& header,
                           LineReader& lines)
    : job_(job),
      input_(input),
      header_(header),
      lines_(lines),
      data_(lines, input, header, job.format),
      trims_(header.padded),
      escapes_(job.format.csv || job.format.separator != '\t' || job.format.escape_character() != '\0') {
  // The user has named a column, which proves that the header is no title or data row.
  bool knows_header = false;
  const auto find = [&](const std::string& column) {
    knows_header |= !is_numeral(column) && !column.starts_with('#');
    const std::size_t index = find_column(column, header, input, job.format);
    min_fields_ = std::max(min_fields_, index + 1);
    return index;
  };
  for (const std::string& column : job.key_columns) key_columns_.push_back(find(column));
  for (const Aggregate& aggregate : job.aggregates) {
    value_columns_.push_back(aggregate.column.empty() ? kNoColumn : find(aggregate.column));
  }
  // With a header of several columns, a wrongly split row is caught by its number of fields.
  if (header.names.size() < 2) data_.watch_for_undeclared_syntax(min_fields_);
  if (!job.format.header) return;
  if (!key_columns_.empty() && !knows_header) require_right_format(header, input, job.format);
  // A spreadsheet may add empty columns to the header, which the rows need not have.
  max_fields_ = header.names.size();
  std::size_t named = max_fields_;
  while (named > 0 && header.names[named - 1].empty()) --named;
  min_fields_ = std::max(min_fields_, named);
  // A spreadsheet pads a title line in the same way, and a title must not be taken for the header.
  if (named == 1 && !knows_header && !job.format.raw) max_fields_ = 1;
}

[[gnu::always_inline]] inline bool ColumnMapper::next_row() {
  do {
    if (!data_.next()) {
      require_no_total_row();
      return false;
    }
  } while (row().is_blank());
  const auto fields = row().fields();
  last_row_is_total_ = is_total(fields, job_.format.header);
  if (fields.size() < min_fields_) refuse_row();
  for (std::size_t surplus = max_fields_; surplus < fields.size(); ++surplus) {
    if (!sys::trim(fields[surplus]).empty()) refuse_row();
  }
  return true;
}

void ColumnMapper::refuse_row() const {
  const std::size_t count = row().fields().size();
  const std::string wanted = job_.format.header ? fmt::format("the header has {}", max_fields_)
                                                : fmt::format("column {} is needed", min_fields_);
  const std::string_view text = row().text();
  std::string hint(row().hint_at_escapes(text));
  if (!job_.format.csv && text.find('"') != std::string_view::npos) {
    hint += fmt::format(" (if quotes enclose a field, use {})", options_for_quotes(job_.format));
  }
  if (max_fields_ == 1) hint += ", or pass over a title above the header with --skip";
  refuse("{}: the row {} has {} field{}, but {}: check it and the separator (-t, --csv){}", row().place(),
         excerpt(text.substr(0, text.size() - 1)), count, count == 1 ? "" : "s", wanted, hint);
}

// A spreadsheet's row of totals would double every sum. It is refused and not dropped, since Total may be a
// real key.
void ColumnMapper::require_no_total_row() const {
  const TextFormat& format = job_.format;
  if (!last_row_is_total_ || format.raw) return;
  if (lines_.end_offset() < input_.size) {
    ProgressReporter unwatched;
    LineReader later(input_, lines_.end_offset(), input_.size, format, unwatched);
    if (RowReader(later, format).next_filled()) return;
  }
  refuse(
      "{}: its last row is labelled as a total, which would count the others twice: remove it, or use --raw "
      "if it is data",
      input_.name);
}

// Suggests --header if the cell that is not a number is in the first row.
std::string ColumnMapper::hint_at_header() const {
  if (!row().place().ends_with(fmt::format(":{}", header_.lines + 1))) return "";
  if (!job_.format.header) return " (if this row is a header, use --header)";
  return fmt::format(
      " (if this row has units or more names, replace --header with --skip {} and give columns by number)",
      header_.lines + 1);
}

// The result is tab-separated lines, so tabs, newlines and backslashes in a cell are escaped.
void ColumnMapper::append_cell(std::string_view cell) {
  if (trims_) cell = sys::trim(cell);
  line_.reserve(line_size_ + 2 * cell.size() + 1);
  char* end = line_.data() + line_size_;
  if (escapes_ && may_need_escapes(cell)) {
    for (const char byte : cell) {
      if (byte == '\t' || byte == '\n' || byte == '\\') *end++ = '\\';
      *end++ = byte == '\t' ? 't' : byte == '\n' ? 'n' : byte;
    }
  } else {
    end = std::copy(cell.begin(), cell.end(), end);
  }
  *end++ = '\t';
  line_size_ = static_cast<std::size_t>(end - line_.data());
}

[[gnu::always_inline]] inline std::string_view ColumnMapper::key() {
  if (key_columns_.size() == 1 && !trims_) {
    const std::string_view cell = row().fields()[key_columns_[0]];
    if (!escapes_ || !may_need_escapes(cell)) return cell;
  }
  line_size_ = 0;
  for (const std::size_t column : key_columns_) append_cell(row().fields()[column]);
  return {line_.data(), std::max<std::size_t>(line_size_, 1) - 1};
}

void ColumnMapper::aggregate(GroupTable& groups) {
  while (next_row()) {
    AggregateState* total = groups.next_row();
    for (const std::size_t column : value_columns_) {
      if (column == kNoColumn) {
        *total = AggregateState::of_count(1);
      } else if (const std::string_view cell = row().fields()[column];
                 !groups.aggregator().parse(cell, *total)) {
        refuse("{}: column {}: {}{}", row().place(), column + 1, describe_bad_number(cell, job_),
               hint_at_header());
      }
      ++total;
    }
    groups.add(key());
  }
}

void ColumnMapper::project(Collector& collector) {
  while (next_row()) {
    line_size_ = 0;
    for (const std::size_t column : key_columns_) append_cell(row().fields()[column]);
    const std::size_t key_size = line_size_ - 1;
    for (const std::size_t column : value_columns_) append_cell(row().fields()[column]);
    collector.add({line_.data(), line_size_ - 1}, key_size);
  }
}

}  // namespace millrace::mapreduce

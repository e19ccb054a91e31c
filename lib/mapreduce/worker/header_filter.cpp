#include "mapreduce/worker/header_filter.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "mapreduce/errors.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::size_t kMostHeld = 1 << 20;

// A command may read and write any separator, whatever -t says.
std::vector<std::string_view> cells_of_first_line(std::string_view text) {
  text = text.substr(0, std::min(text.find('\n'), kMostHeld));
  std::vector<std::string_view> cells;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("\t,;|", start), text.size());
    std::string_view cell = sys::trim(text.substr(start, end - start));
    if (cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"'))
      cell = cell.substr(1, cell.size() - 2);
    cells.push_back(cell);
    start = end + 1;
  }
  return cells;
}

}  // namespace

HeaderFilter::HeaderFilter(const FileHeader& header, const InputFile& input, const std::string& command,
                           FileUsage use, const StreamingCommand::Drain& next)
    : header_(header),
      input_(input),
      command_(command),
      use_(use),
      next_(next),
      names_(cells_of_first_line(header.text)) {}

void HeaderFilter::add(std::string_view output) {
  if (decided_) return pass_on(output);
  held_ += output;
  if (held_.size() < header_.text.size()) return;
  if (held_.size() > header_.text.size() + kMostHeld || held_.find('\n') != held_.rfind('\n')) release_held();
}

void HeaderFilter::finish(const std::set<std::string>& names_in_data) {
  release_held();
  const std::vector<std::string_view> cells = cells_of_first_line(dropped_);
  if (cells.size() == 1 && names_in_data.contains(std::string(cells[0]))) refuse_line(cells[0]);
}

void HeaderFilter::release_held() {
  if (std::exchange(decided_, true)) return;
  const std::size_t start = size_of_header();
  const std::size_t size = held_.size() - start;
  dropped_ = held_.substr(0, start);
  held_.append(kPadding, '\0');
  pass_on({held_.data() + start, size});
}

// A command such as sort moves the header among its other lines.
void HeaderFilter::pass_on(std::string_view output) {
  const std::string& header = header_.text;
  for (std::size_t from = 0; use_ == FileUsage::shuffled && names_.size() > 1;) {
    const void* found = ::memmem(output.data() + from, output.size() - from, header.data(), header.size());
    if (found == nullptr) break;
    const auto at = static_cast<std::size_t>(static_cast<const char*>(found) - output.data());
    from = at + 1;
    if (at > 0 && output[at - 1] != '\n') continue;
    next_(output.substr(0, at));
    output.remove_prefix(at + header.size());
    from = 0;
  }
  next_(output);
}

bool HeaderFilter::is_name(std::string_view cell) const {
  return !is_numeral(cell) && std::ranges::any_of(names_, [&](std::string_view name) {
    return sys::equal_ignoring_case(name, cell);
  });
}

std::size_t HeaderFilter::size_of_header() const {
  // A single word may be data that the command took from a row.
  if (held_.starts_with(header_.text) && (names_.size() > 1 || use_ == FileUsage::printed))
    return header_.text.size();
  const std::size_t size = held_.find('\n') + 1;
  const std::vector<std::string_view> cells = cells_of_first_line(held_);
  const std::string_view rest = std::string_view(held_).substr(size);
  // If the next line also starts with a column name, the command is reporting on each column, and this is no
  // header.
  if (size == 0 || !is_name(cells[0]) || is_name(cells_of_first_line(rest)[0])) return 0;
  const bool picks_columns = std::ranges::all_of(cells, [&](std::string_view cell) { return is_name(cell); });
  const bool adds_columns = cells.size() >= names_.size() && cells.size() < 2 * names_.size() &&
                            std::equal(names_.begin(), names_.end(), cells.begin(), sys::equal_ignoring_case);
  if (use_ == FileUsage::printed) return picks_columns || adds_columns ? size : 0;
  // The command may print a column's name itself, as the label of a sum or as a quoted key.
  const auto has_literal = [&](std::string_view end) {
    return command_.find(fmt::format("\"{}{}", cells[0], end)) != std::string::npos;
  };
  const bool is_own_key = rest.empty() || has_literal("\\t") || has_literal("\",");
  if (!picks_columns && !adds_columns && is_own_key) return 0;
  refuse_line(std::string_view(held_).substr(0, size - 1));
}

void HeaderFilter::refuse_line(std::string_view line) const {
  refuse(
      "{}: --map seems to pass the header on, as {}, which would count once for each split: have it skip its "
      "first line (tail -n +2, or NR > 1 in awk), and use --raw if that line is still there as data",
      input_.name, excerpt(line));
}

}  // namespace millrace::mapreduce

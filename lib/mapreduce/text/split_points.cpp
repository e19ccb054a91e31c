#include "mapreduce/text/split_points.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "mapreduce/parallel.hpp"
#include "mapreduce/text/cleaning.hpp"
#include "mapreduce/text/header.hpp"
#include "mapreduce/text/row_reader.hpp"
#include "mapreduce/text/scan.hpp"
#include "sys/io/fd.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::size_t kLargeRead = 256 << 10;
constexpr std::size_t kSmallRead = 16 << 10;

// Tracks whether CSV text is inside quotes, by the rules of sys::CsvParser. The text may come in blocks of
// any size.
class QuoteTracker {
 public:
  // `inside` is the state at the start of a line, where tracking begins.
  QuoteTracker(const TextFormat& format, bool inside) : format_(format), inside_(inside) {}

  bool inside() const { return inside_; }

  void pass(std::string_view text) {
    if (format_.comment.empty()) return pass_data(text);
    const std::size_t first_size = text.find('\n') + 1;
    if (first_size > 0) {
      const std::size_t size = unfinished_line_.append(text.substr(0, first_size)).size();
      pass_lines({unfinished_line_.append(kPadding, '\0').data(), size});
      unfinished_line_.clear();
      pass_lines(text.substr(first_size, text.rfind('\n') + 1 - first_size));
    }
    unfinished_line_ += text.substr(text.rfind('\n') + 1);
  }

 private:
  // Leaves out the comments among whole lines, since a quote in a comment opens nothing.
  void pass_lines(std::string_view lines) {
    const char* unpassed = lines.data();
    for_each_line(lines, [&](std::string_view line) {
      std::string_view cleaned = line.substr(std::min(line.find_first_not_of('\0'), line.size()));
      if (cleaned.starts_with(sys::kByteOrderMark)) cleaned.remove_prefix(sys::kByteOrderMark.size());
      if (!(format_.raw ? line : cleaned).starts_with(format_.comment)) return;
      pass_data({std::exchange(unpassed, line.data()), line.data()});
      if (!inside_) unpassed += line.size() + 1;
    });
    pass_data({unpassed, lines.data() + lines.size()});
  }

  void pass_data(std::string_view text) {
    if (format_.escape_character() != '\0') text = mask_escapes(text);
    const char* closed_at = just_closed_ ? text.data() : nullptr;
    // Most CSV has no quotes, and find() passes over such text twice as fast.
    for_each_byte_of(text.substr(std::min(text.find('"'), text.size())), '"', '"', '"',
                     [&](const char* quote) {
                       if (inside_) {
                         inside_ = false;
                         closed_at = quote + 1;
                       } else {
                         inside_ = quote == closed_at || ends_at_field_start({text.data(), quote});
                       }
                     });
    just_closed_ = closed_at == text.data() + text.size();
    tail_ = with_tail(without_last_spaces(text));
    if (format_.separator != ' ' && text.ends_with(' ')) tail_ += ' ';
  }

  // Replaces each escape, and the byte after it, with a letter.
  std::string_view mask_escapes(std::string_view text) {
    masked_.assign(text).append(kPadding, '\0');
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (!after_escape_ && (at = text.find(format_.escape_character(), at)) == std::string_view::npos) break;
      masked_[at] = 'x';
      after_escape_ = !after_escape_;
    }
    return {masked_.data(), text.size()};
  }

  std::string_view without_last_spaces(std::string_view text) const {
    while (format_.separator != ' ' && text.ends_with(' ')) text.remove_suffix(1);
    return text;
  }

  // The last few bytes of the text so far, with `text` appended.
  std::string with_tail(std::string_view text) const {
    constexpr std::size_t kKept = 4 * kSmallestHole;
    const std::string joined = tail_ + std::string(text.substr(text.size() - std::min(text.size(), kKept)));
    return joined.substr(joined.size() - std::min(joined.size(), kKept));
  }

  bool ends_at_field_start(std::string_view text) const {
    text = without_last_spaces(text);
    if (text.ends_with(format_.separator) || text.ends_with('\n')) return true;
    if (!text.empty() && text.back() != '\0' && text.back() != sys::kByteOrderMark.back()) return false;
    const std::string joined = with_tail(text);
    text = without_last_spaces(joined);
    if (text.ends_with(format_.separator) || text.ends_with('\n')) return true;
    // Ignore what clean_lines() removes, since the reader will not see it.
    while (text.ends_with(sys::kByteOrderMark)) text.remove_suffix(sys::kByteOrderMark.size());
    return !format_.raw && (text.ends_with('\n') || text.ends_with(std::string(kSmallestHole, '\0')));
  }

  const TextFormat& format_;
  bool inside_;
  bool just_closed_ = false;
  bool after_escape_ = false;
  std::string tail_ = "\n";
  std::string masked_;
  std::string unfinished_line_;  // Only with --comment, which needs whole lines.
};

// Finds the ends of lines and records near given offsets of a file.
class BoundaryFinder {
 public:
  BoundaryFinder(const InputFile& input, const TextFormat& format, ProgressReporter& reporter)
      : input_(input), format_(format), reporter_(reporter), file_(sys::open_file(input.path, O_RDONLY)) {}

  // The offset after any byte order mark or hole. A file that is not text is refused here, since its splits
  // would fail with less helpful messages.
  std::uint64_t text_start() {
    const std::string_view start = peek(0, kSmallRead).substr(0, input_.size);
    if (!format_.raw) require_text(start, input_.name);
    const std::size_t mark = start.starts_with(sys::kByteOrderMark) ? sys::kByteOrderMark.size() : 0;
    const std::size_t hole = start.substr(mark).find_first_not_of('\0');
    return mark + (!format_.raw && hole >= kSmallestLeadingHole && hole < kSmallestHole ? hole : 0);
  }

  // Whether the record may continue after the line that ends at `offset`.
  bool may_be_continued(std::uint64_t offset) {
    std::array<char, kLastBytes> block{};
    const std::span<char> last(block.data(), std::min<std::uint64_t>(block.size(), offset));
    const std::size_t got = sys::read_at(file_.get(), last, offset - last.size(), input_.name);
    return mapreduce::may_be_continued({block.data(), got}, format_);
  }

  // Just past the first newline from `offset` on, or the end of the file.
  std::uint64_t line_end(std::uint64_t offset) {
    for (std::string_view text; !(text = peek(offset, kSmallRead)).empty(); offset += text.size()) {
      if (const std::size_t at = text.find('\n'); at != std::string_view::npos) return offset + at + 1;
    }
    return offset;
  }

  // Whether these whole lines end inside quotes.
  bool ends_quoted(std::uint64_t begin, std::uint64_t end, bool begins_quoted) {
    QuoteTracker quotes(format_, begins_quoted);
    while (begin < end) {
      const std::size_t wanted = std::clamp<std::uint64_t>(end - begin, kSmallRead, kLargeRead);
      const std::string_view text = peek(begin, wanted).substr(0, end - begin);
      if (text.empty()) break;
      quotes.pass(text);
      begin += text.size();
    }
    return quotes.inside();
  }

  // The end of the record, given a line that starts inside its quotes.
  std::uint64_t record_end(std::uint64_t start) {
    for (std::uint64_t offset = start;;) {
      const std::uint64_t begin = std::exchange(offset, line_end(offset));
      if (begin == offset || !ends_quoted(begin, offset, true)) return offset;
      // In a file, a map refuses such a record and names its line. No map would get that of an endless
      // stream.
      if (input_.is_arriving && offset - start > kLargestQuotedRow) {
        sys::fail("{}: a quote that opens before byte {} is not closed within 128M",
                  input_.name == "-" ? "standard input" : input_.name, start);
      }
    }
  }

 private:
  std::string_view peek(std::uint64_t offset, std::size_t size) {
    if (offset < block_offset_ || offset >= block_offset_ + block_size_) {
      reporter_.advance();
      block_offset_ = offset;
      block_size_ = sys::read_at(file_.get(), {block_.data(), size}, offset, input_.name);
    }
    return std::string_view(block_.data(), block_size_).substr(offset - block_offset_);
  }

  const InputFile& input_;
  const TextFormat& format_;
  ProgressReporter& reporter_;
  sys::UniqueFd file_;
  PageBuffer block_{kLargeRead};
  std::uint64_t block_offset_ = 0;
  std::size_t block_size_ = 0;
};

using LineStarts = std::vector<std::uint64_t>;

// The offset at which the data starts, or `begin`, and then the start of a line for each later target.
LineStarts find_line_starts(const InputFile& input, const TextFormat& format, std::uint64_t begin,
                            const std::vector<std::uint64_t>& targets, ProgressReporter& reporter) {
  BoundaryFinder walker(input, format, reporter);
  std::uint64_t offset = begin;
  if (begin == 0) {
    offset = walker.text_start();
    for (std::uint64_t left = read_header(input, format).lines; left > 0; --left)
      offset = walker.line_end(offset);
  }
  LineStarts starts{offset};
  for (const std::uint64_t target : targets) {
    if (target <= offset) continue;
    offset = walker.line_end(target - 1);
    while (offset < input.size && walker.may_be_continued(offset)) offset = walker.line_end(offset);
    if (offset < input.size) starts.push_back(offset);
  }
  return starts;
}

// For each range between two line starts: whether it ends inside quotes, assuming that it begins outside
// them.
std::vector<std::uint8_t> scan_on_all_cpus(const InputFile& input, const TextFormat& format,
                                           const LineStarts& starts, ProgressReporter& reporter) {
  std::vector<std::uint8_t> ends_quoted(starts.size() - 1);
  for_each_in_parallel(ends_quoted.size(), 1, [&](std::size_t i) {
    ends_quoted[i] = BoundaryFinder(input, format, reporter).ends_quoted(starts[i], starts[i + 1], false);
  });
  return ends_quoted;
}

// Most lines start a record, so only the few ranges that begin inside quotes are read a second time.
std::vector<std::uint64_t> find_record_starts(const InputFile& input, const TextFormat& format,
                                              const LineStarts& starts, ProgressReporter& reporter) {
  const std::vector<std::uint8_t> ends_quoted = scan_on_all_cpus(input, format, starts, reporter);
  BoundaryFinder walker(input, format, reporter);
  std::vector<std::uint64_t> cuts;
  bool quoted = false;
  for (std::size_t i = 1; i < starts.size(); ++i) {
    quoted = quoted ? walker.ends_quoted(starts[i - 1], starts[i], true) : ends_quoted[i - 1] != 0;
    if (!cuts.empty() && starts[i] <= cuts.back()) continue;
    const std::uint64_t cut = quoted ? walker.record_end(starts[i]) : starts[i];
    if (cut >= input.size) break;
    if (!walker.may_be_continued(cut)) cuts.push_back(cut);
  }
  return cuts;
}

}  // namespace

std::vector<std::uint64_t> find_split_points(const InputFile& input, const TextFormat& format,
                                             std::uint64_t begin, const std::vector<std::uint64_t>& targets,
                                             ProgressReporter& reporter) {
  if (targets.empty()) return {};
  const LineStarts starts = find_line_starts(input, format, begin, targets, reporter);
  if (format.csv) return find_record_starts(input, format, starts, reporter);
  return {starts.begin() + 1, starts.end()};
}

}  // namespace millrace::mapreduce

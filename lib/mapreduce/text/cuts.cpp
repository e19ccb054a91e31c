#include "mapreduce/text/cuts.hpp"

#include <fcntl.h>

#include <algorithm>
#include <future>

#include "mapreduce/text/columns.hpp"
#include "sys/host.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::size_t kLargeRead = 256 << 10;
constexpr std::size_t kSmallRead = 16 << 10;

// Follows CSV's quotes by the rules of sys/csv.hpp, across blocks of any size.
class QuoteTracker {
 public:
  // At the start of a line.
  QuoteTracker(char separator, bool inside) : separator_(separator), inside_(inside) {}

  bool inside() const { return inside_; }

  void pass(std::string_view text) {
    const char* closed_at = just_closed_ ? text.data() : nullptr;
    for_each_byte_of(text, '"', '"', '"', [&](const char* quote) {
      if (inside_) {
        inside_ = false;
        closed_at = quote + 1;
      } else {
        inside_ = quote == closed_at || ends_at_field_start({text.data(), quote});
      }
    });
    just_closed_ = closed_at == text.data() + text.size();
    at_field_start_ = ends_at_field_start(text);
  }

 private:
  bool ends_at_field_start(std::string_view text) const {
    while (separator_ != ' ' && text.ends_with(' ')) text.remove_suffix(1);
    return text.empty() ? at_field_start_ : text.back() == separator_ || text.back() == '\n';
  }

  char separator_;
  bool inside_;
  bool just_closed_ = false;
  bool at_field_start_ = true;
};

// Reads a file from any offset on.
class Walker {
 public:
  Walker(const Input& input, Activity& activity)
      : input_(input), activity_(activity), file_(sys::open_file(input.path, O_RDONLY)) {}

  std::uint64_t text_start() {
    return peek(0, kSmallRead).starts_with(sys::kByteOrderMark) ? sys::kByteOrderMark.size() : 0;
  }

  // Just past the first newline from `offset` on, or the end of the file.
  std::uint64_t line_end(std::uint64_t offset) {
    for (std::string_view text; !(text = peek(offset, kSmallRead)).empty(); offset += text.size()) {
      if (const std::size_t at = text.find('\n'); at != std::string_view::npos) return offset + at + 1;
    }
    return offset;
  }

  // Whether these whole lines end inside quotes.
  bool ends_quoted(std::uint64_t begin, std::uint64_t end, QuoteTracker quotes) {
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
  std::uint64_t record_end(std::uint64_t offset, char separator) {
    for (;;) {
      const std::uint64_t begin = std::exchange(offset, line_end(offset));
      if (begin == offset || !ends_quoted(begin, offset, {separator, true})) return offset;
    }
  }

 private:
  std::string_view peek(std::uint64_t offset, std::size_t size) {
    if (offset < block_offset_ || offset >= block_offset_ + block_size_) {
      activity_.advance();
      block_offset_ = offset;
      block_size_ = sys::read_at(file_.get(), {block_.data(), size}, offset, input_.name);
    }
    return std::string_view(block_.data(), block_size_).substr(offset - block_offset_);
  }

  const Input& input_;
  Activity& activity_;
  sys::UniqueFd file_;
  Pages block_{kLargeRead};
  std::uint64_t block_offset_ = 0;
  std::size_t block_size_ = 0;
};

using LineStarts = std::vector<std::uint64_t>;

// Where the data starts, and then a line about every `size` bytes.
LineStarts find_line_starts(const Input& input, const TextFormat& format, std::uint64_t size,
                            Activity& activity) {
  Walker walker(input, activity);
  std::uint64_t offset = walker.text_start();
  for (std::uint64_t left = format.header ? read_header(input, format).lines : 0; left > 0; --left) {
    offset = walker.line_end(offset);
  }
  LineStarts starts{offset};
  while (offset < input.size && size < input.size - offset) {
    offset = walker.line_end(offset + size - 1);
    if (offset < input.size) starts.push_back(offset);
  }
  return starts;
}

// For each stretch between two starts: whether it ends inside quotes, if it begins outside them.
std::vector<std::uint8_t> scan_on_all_cpus(const Input& input, char separator, const LineStarts& starts,
                                           Activity& activity) {
  std::vector<std::uint8_t> ends_quoted(starts.size() - 1);
  std::atomic<std::size_t> next = 0;
  const auto scan = [&] {
    Walker walker(input, activity);
    for (std::size_t i = next++; i < ends_quoted.size(); i = next++) {
      ends_quoted[i] = walker.ends_quoted(starts[i], starts[i + 1], {separator, false});
    }
  };
  std::vector<std::future<void>> scans(std::min<std::size_t>(sys::usable_cpus(), ends_quoted.size()));
  for (auto& each : scans) each = std::async(std::launch::async, scan);
  for (auto& each : scans) each.get();
  return ends_quoted;
}

// Most lines start a record. Only a stretch that does not is read a second time.
std::vector<std::uint64_t> find_record_starts(const Input& input, char separator, const LineStarts& starts,
                                              Activity& activity) {
  const std::vector<std::uint8_t> ends_quoted = scan_on_all_cpus(input, separator, starts, activity);
  Walker walker(input, activity);
  std::vector<std::uint64_t> cuts;
  bool quoted = false;
  for (std::size_t i = 1; i < starts.size(); ++i) {
    quoted =
        quoted ? walker.ends_quoted(starts[i - 1], starts[i], {separator, true}) : ends_quoted[i - 1] != 0;
    if (!cuts.empty() && starts[i] <= cuts.back()) continue;
    const std::uint64_t cut = quoted ? walker.record_end(starts[i], separator) : starts[i];
    if (cut >= input.size) break;
    cuts.push_back(cut);
  }
  return cuts;
}

}  // namespace

std::vector<std::uint64_t> find_cuts(const Input& input, const TextFormat& format, std::uint64_t size,
                                     Activity& activity) {
  const LineStarts starts = find_line_starts(input, format, size, activity);
  if (format.csv) return find_record_starts(input, format.separator, starts, activity);
  return {starts.begin() + 1, starts.end()};
}

}  // namespace millrace::mapreduce

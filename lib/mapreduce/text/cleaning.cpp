#include "mapreduce/text/cleaning.hpp"

#include <algorithm>

#include "mapreduce/errors.hpp"
#include "mapreduce/text/scan.hpp"
#include "sys/io/compression.hpp"
#include "sys/io/signatures.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::string_view kHoleInLine =
    "the line has a run of NUL bytes, so the file is binary or was damaged in a crash: leave it out, or "
    "remove them with tr -d '\\0'";
constexpr std::string_view kUtf16InLine =
    "the text turns to UTF-16 here, as PowerShell's >> writes it: convert that part with iconv -f UTF-16LE";

// Removes ranges from a text in place, by moving the rest forward.
class Compactor {
 public:
  explicit Compactor(char* text) : text_(text) {}

  void drop(std::size_t at, std::size_t count) {
    if (kept_ != from_) std::copy(text_ + from_, text_ + at, text_ + kept_);
    kept_ += at - from_;
    from_ = at + count;
  }

  bool starts_line(std::size_t at) const {
    return at > from_ ? text_[at - 1] == '\n' : kept_ == 0 || text_[kept_ - 1] == '\n';
  }

  // Returns the size of the text before `end`, without the removed ranges.
  std::size_t finish(std::size_t end) {
    drop(end, 0);
    return kept_;
  }

 private:
  char* text_;
  std::size_t kept_ = 0;
  std::size_t from_ = 0;
};

// `text` starts with a NUL.
bool starts_utf16(std::string_view text) {
  for (std::size_t at = 1; at < 9; at += 2) {
    if (at + 1 >= text.size() || text[at] < ' ' || text[at + 1] != '\0') return false;
  }
  return true;
}

// Detects UTF-16 without a byte order mark: in Latin text, every other byte is zero.
bool is_unmarked_utf16(std::string_view start) {
  start = start.substr(0, 16);
  for (std::size_t at = 1; at < start.size(); ++at) {
    if ((start[at] == '\0') == (start[at - 1] == '\0')) return false;
  }
  return start.size() >= 4 && start.size() % 2 == 0;
}

}  // namespace

void require_text(std::string_view start, const std::string& name) {
  const auto refuse_as = [&](std::string_view what) {
    refuse("{}: {} (--raw reads its bytes as lines)", name, what);
  };
  if (const auto format = sys::describe_foreign_format(start)) refuse_as(*format);
  if (sys::detect_compression(start) != sys::Compression::none) {
    refuse_as("this is compressed data: decompress it into a pipe");
  }
  if (is_unmarked_utf16(start)) {
    refuse_as(
        fmt::format("the text is UTF-16: convert it with iconv -f UTF-16{}", start[0] == '\0' ? "BE" : "LE"));
  }
}

CleanedText clean_lines(std::span<char> lines, bool start_file) {
  const std::string_view text(lines.data(), lines.size());
  const auto find_first = scanner().find_first;
  Compactor compactor(lines.data());
  std::size_t at = 0;
  while ((at += find_first(text.substr(at), '\r', '\0', sys::kByteOrderMark[0])) < text.size()) {
    const std::string_view rest = text.substr(at);
    std::size_t size = rest.find_first_not_of(rest[0]);
    if (rest[0] == '\r') {
      if (rest[size] == '\n') compactor.drop(at, size);
    } else if (rest[0] != '\0') {
      if (rest.starts_with(sys::kByteOrderMark) && compactor.starts_line(at)) {
        size = sys::kByteOrderMark.size();
        compactor.drop(at, size);
      }
    } else if (size >= (start_file && at == 0 ? kSmallestLeadingHole : kSmallestHole)) {
      if (!compactor.starts_line(at)) return {compactor.finish(at), kHoleInLine};
      compactor.drop(at, size);
    } else if (starts_utf16(rest)) {
      return {compactor.finish(at), kUtf16InLine};
    }
    at += size;
  }
  return {compactor.finish(text.size())};
}

bool is_filler(std::string_view rest) {
  while (rest.starts_with(sys::kByteOrderMark)) rest.remove_prefix(sys::kByteOrderMark.size());
  return rest.empty() || rest == "\x1a" ||
         (rest.size() >= kSmallestLeadingHole && rest.find_first_not_of('\0') == std::string_view::npos);
}

std::size_t drop_carriage_returns(std::span<char> text) {
  const std::string_view all(text.data(), text.size());
  Compactor compactor(text.data());
  for (std::size_t at = 0; (at = all.find("\r\n", at)) != std::string_view::npos; ++at) compactor.drop(at, 1);
  return compactor.finish(all.size());
}

}  // namespace millrace::mapreduce

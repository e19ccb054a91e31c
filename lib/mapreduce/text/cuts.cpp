#include "mapreduce/text/cuts.hpp"

#include <fcntl.h>

#include "mapreduce/text/columns.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::size_t kLargeRead = 256 << 10;
constexpr std::size_t kSmallRead = 16 << 10;

// Follows CSV's quotes by the rules of sys/csv.hpp, across blocks of any size.
class QuoteTracker {
 public:
  explicit QuoteTracker(char separator) : separator_(separator) {}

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
  bool inside_ = false;
  bool just_closed_ = false;
  bool at_field_start_ = true;
};

// Moves forward through a file.
class Walker {
 public:
  Walker(const Input& input, const TextFormat& format)
      : input_(input),
        file_(sys::open_file(input.path, O_RDONLY)),
        csv_(format.csv),
        quotes_(format.separator) {
    if (peek(kSmallRead).starts_with(sys::kByteOrderMark)) offset_ = sys::kByteOrderMark.size();
  }

  std::uint64_t offset() const { return offset_; }

  void go_to(std::uint64_t offset) {
    while (csv_ && offset_ < offset) {
      const std::string_view text = peek(kLargeRead).substr(0, offset - offset_);
      if (text.empty()) break;
      pass(text);
    }
    offset_ = std::max(offset_, offset);
  }

  // Returns false at the end of the file.
  bool pass_line() {
    for (std::string_view text; !(text = peek(kSmallRead)).empty();) {
      const std::size_t newline = text.find('\n');
      pass(newline == std::string_view::npos ? text : text.substr(0, newline + 1));
      if (newline != std::string_view::npos) return true;
    }
    return false;
  }

  bool pass_record() {
    while (pass_line()) {
      if (!quotes_.inside()) return true;
    }
    return false;
  }

 private:
  std::string_view peek(std::size_t size) {
    if (offset_ >= block_offset_ + block_size_) {
      block_offset_ = offset_;
      block_size_ = sys::read_at(file_.get(), {block_.data(), size}, offset_, input_.name);
    }
    return std::string_view(block_.data(), block_size_).substr(offset_ - block_offset_);
  }

  void pass(std::string_view text) {
    if (csv_) quotes_.pass(text);
    offset_ += text.size();
  }

  const Input& input_;
  sys::UniqueFd file_;
  bool csv_;
  QuoteTracker quotes_;
  std::uint64_t offset_ = 0;
  Pages block_{kLargeRead};
  std::uint64_t block_offset_ = 0;
  std::size_t block_size_ = 0;
};

}  // namespace

std::vector<std::uint64_t> find_cuts(const Input& input, const TextFormat& format, std::uint64_t size,
                                     Activity& activity) {
  Walker walker(input, format);
  if (format.header) {
    for (std::uint64_t left = read_header(input, format).lines; left > 0; --left) walker.pass_line();
  }
  std::vector<std::uint64_t> cuts;
  while (walker.offset() < input.size && size < input.size - walker.offset()) {
    walker.go_to(walker.offset() + size - 1);
    if (!walker.pass_record() || walker.offset() >= input.size) break;
    cuts.push_back(walker.offset());
    activity.advance();
  }
  return cuts;
}

}  // namespace millrace::mapreduce

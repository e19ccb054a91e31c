#include "mapreduce/text/escapes.hpp"

#include "sys/error.hpp"
#include "sys/text/csv.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::string_view kLetters = "0bfnrtvZ";
constexpr std::string_view kMeanings{"\0\b\f\n\r\t\v\x1a", kLetters.size()};

class EscapedRow {
 public:
  EscapedRow(std::string_view text, const TextFormat& format, char* room)
      : text_(text), format_(format), escape_(format.escape_character()), room_(room) {}

  std::size_t parse(std::vector<std::string_view>& fields) {
    for (fields.clear();; ++at_) {
      if (fields.size() == sys::kMostFields) sys::fail("the row has more than {} fields", sys::kMostFields);
      const char* const start = room_;
      const std::size_t first = skip_spaces(at_);
      if (!(format_.csv && text_[first] == '"' ? take_quoted(first + 1) : take_plain())) return 0;
      fields.emplace_back(start, room_);
      if (!ends_field(at_)) {
        sys::fail("field {} goes on after its closing quote: check the separator and --escape",
                  fields.size());
      }
      if (text_[at_] == '\n') return at_ + 1;
    }
  }

 private:
  bool ends_field(std::size_t at) const { return text_[at] == format_.separator || text_[at] == '\n'; }

  std::size_t skip_spaces(std::size_t at) const {
    while (text_[at] == ' ' && format_.separator != ' ') ++at;
    return at;
  }

  void take_character() {
    char byte = text_[at_++];
    if (byte == escape_) {
      byte = text_[at_++];
      if (const std::size_t index = kLetters.find(byte); index != std::string_view::npos)
        byte = kMeanings[index];
    }
    *room_++ = byte;
  }

  // These two return false at the end of the text.
  bool take_plain() {
    const bool is_null = text_[at_] == escape_ && text_[at_ + 1] == 'N' && ends_field(at_ + 2);
    if (is_null) at_ += 2;
    while (at_ < text_.size() && !ends_field(at_)) take_character();
    return at_ < text_.size();
  }

  bool take_quoted(std::size_t content) {
    for (at_ = content; at_ < text_.size(); take_character()) {
      if (text_[at_] != '"' || text_[++at_] == '"') continue;
      at_ = skip_spaces(at_);
      return true;
    }
    return false;
  }

  std::string_view text_;
  const TextFormat& format_;
  char escape_;
  char* room_;
  std::size_t at_ = 0;
};

}  // namespace

std::size_t parse_escaped_row(std::string_view text, const TextFormat& format, char* room,
                              std::vector<std::string_view>& fields) {
  return EscapedRow(text, format, room).parse(fields);
}

bool has_literal_backslash(std::string_view text) {
  for (std::size_t at = text.find('\\'); at < text.size() - 1; at = text.find('\\', at + 2)) {
    const char next = text[at + 1];
    const bool is_alphanumeric =
        ((next | 0x20) >= 'a' && (next | 0x20) <= 'z') || (next >= '0' && next <= '9');
    if (is_alphanumeric && next != 'N' && kLetters.find(next) == std::string_view::npos) return true;
  }
  return false;
}

}  // namespace millrace::mapreduce

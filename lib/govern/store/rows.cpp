#include "govern/store/rows.hpp"

#include <charconv>

#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::govern {
namespace {

[[noreturn]] void fail_row(std::string_view tag) {
  throw StoreError(fmt::format("the store holds a malformed '{}' row", escape(tag)));
}

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char& byte : text) {
    if (static_cast<unsigned char>(byte) > ' ' && byte != '%' && byte != '\x7f') {
      escaped += byte;
    } else {
      sys::append_hex(escaped += '%', {&byte, 1});
    }
  }
  return escaped;
}

std::optional<std::string> unescape(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
        return std::nullopt;
      at += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

Row::Row(std::string_view line) {
  const auto words = sys::split(line, ' ');
  for (const std::string_view word : words) {
    auto plain = unescape(word);
    if (!plain) fail_row(words.front());
    words_.push_back(std::move(*plain));
  }
}

std::string Row::text() {
  if (next_ == words_.size()) fail_row(tag());
  return std::move(words_[next_++]);
}

std::uint64_t Row::number() {
  const auto number = sys::to_number<std::uint64_t>(text());
  if (!number) fail_row(tag());
  return *number;
}

std::vector<Row> rows_of(const std::optional<Entry>& entry) {
  std::vector<Row> rows;
  if (!entry) return rows;
  for (const std::string_view line : sys::split(entry->value, '\n')) {
    if (!line.empty()) rows.emplace_back(line);
  }
  return rows;
}

void append_word(std::string& out, std::string_view text) { (out += ' ') += escape(text); }
void append_word(std::string& out, std::uint64_t number) { sys::append_number(out += ' ', number); }
void append_word(std::string& out, Duration time) {
  append_word(out, static_cast<std::uint64_t>(time.count()));
}

}  // namespace millrace::govern

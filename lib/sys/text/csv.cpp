#include "sys/text/csv.hpp"

#include "sys/error.hpp"

namespace millrace::sys {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

std::size_t skip_spaces(std::string_view text, std::size_t at, char separator) {
  while (at < text.size() && text[at] == ' ' && separator != ' ') ++at;
  return at;
}

// Returns the offset of the separator or newline that ends unquoted text, or the size of `text`.
std::size_t field_end(std::string_view text, std::size_t at, char separator) {
  while (at < text.size() && text[at] != separator && text[at] != '\n') ++at;
  return at;
}

// Returns the offset of the quote that closes a field whose content starts at `at`.
std::size_t closing_quote(std::string_view text, std::size_t at, bool& saw_doubled) {
  for (;; at += 2) {
    at = text.find('"', at);
    if (at == kNone || at + 1 == text.size()) return kNone;
    if (text[at + 1] != '"') return at;
    saw_doubled = true;
  }
}

}  // namespace

std::size_t csv_record_end(std::string_view text, char separator, bool inside_quotes) {
  for (std::size_t at = 0;; ++at) {
    if (!inside_quotes) {
      at = skip_spaces(text, at, separator);
      inside_quotes = at < text.size() && text[at] == '"';
      if (inside_quotes) ++at;
    }
    if (bool unused = false; std::exchange(inside_quotes, false)) at = closing_quote(text, at, unused);
    at = field_end(text, at, separator);
    if (at >= text.size()) return kNone;
    if (text[at] == '\n') return at + 1;
  }
}

std::size_t CsvParser::parse(std::string_view text) {
  fields_.clear();
  with_doubled_quotes_.clear();
  for (std::size_t at = 0;; ++at) {
    if (fields_.size() == kMostFields) fail("the row has more than {} fields", kMostFields);
    const std::size_t first = skip_spaces(text, at, separator_);
    if (first < text.size() && text[first] == '"') {
      bool saw_doubled = false;
      const std::size_t last = closing_quote(text, first + 1, saw_doubled);
      if (last == kNone) return 0;
      if (saw_doubled) with_doubled_quotes_.push_back(fields_.size());
      fields_.emplace_back(text.data() + first + 1, last - first - 1);
      at = skip_spaces(text, last + 1, separator_);
      if (at < text.size() && text[at] == '\r') ++at;
      if (at == text.size()) return 0;
      if (text[at] != separator_ && text[at] != '\n') {
        fail("field {} goes on after its closing quote: check the separator, and double any quote in it",
             fields_.size());
      }
    } else {
      const std::size_t end = field_end(text, first, separator_);
      if (end == text.size()) return 0;
      const bool before_crlf = text[end] == '\n' && end > at && text[end - 1] == '\r';
      fields_.emplace_back(text.data() + at, end - at - (before_crlf ? 1 : 0));
      at = end;
    }
    if (text[at] == '\n') {
      if (!with_doubled_quotes_.empty()) undouble_quotes(at);
      return at + 1;
    }
  }
}

void CsvParser::undouble_quotes(std::size_t record_size) {
  unescaped_.clear();
  unescaped_.reserve(record_size);  // Reallocating would invalidate the fields.
  for (const std::size_t index : with_doubled_quotes_) {
    const std::string_view raw = fields_[index];
    const std::size_t start = unescaped_.size();
    for (std::size_t i = 0; i < raw.size(); i += raw[i] == '"' ? 2 : 1) unescaped_ += raw[i];
    fields_[index] = std::string_view(unescaped_).substr(start);
  }
}

}  // namespace millrace::sys

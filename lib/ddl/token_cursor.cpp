#include "ddl/token_cursor.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "ddl/table.hpp"
#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::ddl {

TokenCursor::TokenCursor(std::string_view sql, const Dialect& dialect)
    : sql_(sql), dialect_(dialect), tokens_(tokenize(sql, dialect)) {
  while (tokens_.size() > 1 && tokens_[tokens_.size() - 2].is(";")) tokens_.erase(tokens_.end() - 2);
}

const Token& TokenCursor::peek(std::size_t ahead) const {
  return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
}

const Token& TokenCursor::take() {
  if (at_end()) unexpected();
  return tokens_[at_++];
}

std::size_t TokenCursor::match(std::string_view phrase) const {
  for (std::size_t count = 0;; ++count) {
    const std::size_t space = phrase.find(' ');
    if (!peek(count).is(phrase.substr(0, space))) return 0;
    if (space == std::string_view::npos) return count + 1;
    phrase.remove_prefix(space + 1);
  }
}

bool TokenCursor::accept(std::string_view phrase) {
  const std::size_t count = match(phrase);
  at_ += count;
  return count > 0;
}

bool TokenCursor::accept_any(std::string_view keywords) {
  if (!peek().is_any(keywords)) return false;
  ++at_;
  return true;
}

void TokenCursor::expect(std::string_view phrase) {
  if (!accept(phrase)) unexpected();
}

std::string TokenCursor::name() {
  if (!peek().is_name()) unexpected();
  return take().value;
}

std::string TokenCursor::name_or_string() {
  return peek().kind == Token::Kind::string ? take().value : name();
}

std::uint32_t TokenCursor::number() {
  const auto value = sys::to_number<std::uint32_t>(peek().text);
  if (!value) unexpected();
  ++at_;
  return *value;
}

std::string TokenCursor::object_name() { return dialect_.lower_case_names ? lower_case(name()) : name(); }

Mention TokenCursor::qualified_name(std::string_view db, MentionRole role) {
  Mention mention{.name = {std::string(db), ""}, .role = role, .begin = offset_of(peek())};
  accept(".");  // Old servers take .name for a table of the default database.
  mention.name.table = object_name();
  if (accept(".")) {
    mention.name.db = std::move(mention.name.table);
    mention.name.table = object_name();
    mention.qualified = true;
  }
  mention.end = end_of_previous();
  return mention;
}

Mention TokenCursor::database_name() {
  const std::size_t begin = offset_of(peek());
  Name database{object_name(), ""};
  return {.name = std::move(database), .begin = begin, .end = end_of_previous(), .qualified = true};
}

void TokenCursor::skip() {
  std::size_t depth = 0;
  do {
    const Token& token = take();
    if (token.is("(")) ++depth;
    if (token.is(")") && depth > 0) --depth;
  } while (depth > 0);
}

void TokenCursor::skip_item() {
  while (!at_item_end()) skip();
}

std::size_t TokenCursor::offset_of(const Token& token) const {
  return static_cast<std::size_t>(token.text.data() - sql_.data());
}

void TokenCursor::unexpected() const {
  if (at_end()) sys::fail("the statement ends too early");
  if (peek().kind == Token::Kind::string) sys::fail("unexpected string at byte {}", offset_of(peek()));
  sys::fail("unexpected {} at byte {}", peek().text, offset_of(peek()));
}

std::string lower_case(std::string_view name) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map_custom(
      reinterpret_cast<const utf8proc_uint8_t*>(name.data()), static_cast<utf8proc_ssize_t>(name.size()),
      &bytes, {}, [](utf8proc_int32_t character, void*) { return utf8proc_tolower(character); }, nullptr);
  const std::unique_ptr<char, void (*)(void*)> lower(reinterpret_cast<char*>(bytes), std::free);
  return size < 0 ? sys::to_lower(name) : std::string(lower.get(), static_cast<std::size_t>(size));
}

bool skip_statement_prefix(TokenCursor& in) {
  bool sets_sql_mode = false;
  while (in.accept("SET STATEMENT")) {
    for (; !in.accept("FOR"); in.skip()) sets_sql_mode |= same_name(in.peek().value, "sql_mode");
  }
  return sets_sql_mode;
}

void skip_lock_wait(TokenCursor& in) {
  if (in.at("WAIT") && in.peek(1).kind == Token::Kind::number) {
    in.take();
    in.take();
  }
  in.accept("NOWAIT");
}

}  // namespace millrace::ddl

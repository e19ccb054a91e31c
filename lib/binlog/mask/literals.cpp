#include "binlog/mask/literals.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "ddl/token_cursor.hpp"

namespace millrace::binlog::mask {
namespace {

using ddl::Token;

constexpr std::string_view kOperators = "= < > ! : NOT LIKE REGEXP RLIKE";

// The start and end offsets of the literals to remove.
using Spans = std::set<std::pair<std::size_t, std::size_t>>;

bool is_literal(const Token& token) {
  return token.kind == Token::Kind::string || token.kind == Token::Kind::number ||
         token.kind == Token::Kind::bytes;
}

void note_if_literal(const ddl::TokenCursor& in, const Token& token, Spans& spans) {
  if (is_literal(token)) spans.emplace(in.offset_of(token), in.offset_of(token) + token.text.size());
}

// Reads one operand: a literal with its sign or character set, a call such as LOWER('a'), or a list.
void read_operand(ddl::TokenCursor& in, Spans& spans) {
  const std::size_t start = in.mark();
  if (in.at("-") || in.peek().text.starts_with('_') || (in.peek().is_name() && in.peek(1).is("("))) in.take();
  if (!in.at_end() && !in.at("( SELECT")) in.skip();
  for (const Token& token : in.since(start)) note_if_literal(in, token, spans);
}

// Finds the literals on both sides of a hidden column. `in` must be at the column's name.
void read_comparison(ddl::TokenCursor& in, Spans& spans) {
  const auto earlier = in.since(0);
  auto before = earlier.rbegin();
  while (earlier.rend() - before > 1 && (before->is(".") || (before->is("(") && before[1].is_name())))
    before += 2;
  const auto operand =
      std::find_if(before, earlier.rend(), [](const Token& token) { return !token.is_any(kOperators); });
  if (operand != before && operand != earlier.rend()) note_if_literal(in, *operand, spans);

  in.take();
  while (in.accept(")")) continue;
  const std::size_t column_end = in.mark();
  while (in.accept_any(kOperators)) continue;
  const bool is_range = in.accept("BETWEEN");
  in.accept("IN");
  if (in.mark() == column_end) return;
  read_operand(in, spans);
  if (is_range && in.accept("AND")) read_operand(in, spans);
}

}  // namespace

std::string without_hidden_literals(std::string_view sql, const ddl::Statement& statement,
                                    const ddl::Dialect& dialect, const source::RedactionRules& rules) {
  std::set<changes::TableName> tables;
  for (const ddl::Name& used : statement.names(ddl::MentionRole::used)) {
    if (rules.applies_to(used)) tables.insert(used);
  }
  Spans spans;
  ddl::TokenCursor in(sql, dialect);
  for (std::size_t next = 0; in.rewind(next), !in.at_end(); ++next) {
    const auto hides = [&](const changes::TableName& table) { return rules.hides(table, in.peek().value); };
    if (in.peek().is_name() && std::ranges::any_of(tables, hides)) read_comparison(in, spans);
  }
  std::string edited;
  std::size_t copied = 0;
  for (const auto& [begin, end] : spans) {
    edited.append(sql.substr(copied, begin - copied)) += "''";
    copied = end;
  }
  return edited.append(sql.substr(copied));
}

}  // namespace millrace::binlog::mask

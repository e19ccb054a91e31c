#include "sink/targets/mysql/copy/table_clauses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "changes/table_definition.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::my {
namespace {

// Returns the names between the first parenthesis and its partner.
std::vector<std::string> first_name_list(std::span<const ddl::Token> tokens) {
  std::vector<std::string> names;
  std::size_t depth = 0;
  for (const ddl::Token& token : tokens) {
    if (token.is("(")) ++depth;
    if (token.is(")") && --depth == 0) break;
    if (depth > 0 && token.kind == ddl::Token::Kind::quoted_name) names.push_back(token.value);
  }
  return names;
}

TableClause clause_of(std::span<const ddl::Token> tokens, std::string_view text) {
  using enum TableClause::Kind;
  const auto named = [&](TableClause::Kind kind, std::size_t name) {
    const ddl::Token& token = tokens[name];
    return TableClause{kind, token.kind == ddl::Token::Kind::word ? std::string(token.text) : token.value,
                       std::string(sys::trim(text)), first_name_list(tokens)};
  };
  if (tokens.size() < 3) return named(other, 0);
  if (tokens[0].is("PRIMARY")) return named(primary_key, 0);
  if (tokens[0].is("UNIQUE")) return named(unique_key, 2);
  if (tokens[0].is("KEY") || tokens[0].is("SPATIAL")) return named(plain_key, tokens[0].is("KEY") ? 1 : 2);
  if (tokens[0].is("CONSTRAINT")) return named(tokens[2].is("FOREIGN") ? foreign_key : check, 1);
  if (tokens[0].is("FULLTEXT")) return named(fulltext_key, 2);
  return named(tokens[0].kind == ddl::Token::Kind::quoted_name ? column : other, 0);
}

}  // namespace

std::vector<TableClause> table_clauses(std::string_view printed, const ddl::Dialect& server) {
  const std::vector<ddl::Token> tokens = ddl::tokenize(printed, server.plain());
  std::vector<TableClause> clauses;
  std::size_t before = 0;  // The parenthesis or comma before the current clause.
  for (std::size_t i = 0, depth = 0; i < tokens.size(); ++i) {
    if (tokens[i].is("(") && ++depth == 1) before = i;
    const bool is_last = tokens[i].is(")") && --depth == 0;
    if ((is_last || (depth == 1 && tokens[i].is(","))) && i > before + 1) {
      clauses.push_back(clause_of(std::span(tokens).subspan(before + 1, i - before),
                                  {tokens[before].text.end(), tokens[i].text.begin()}));
      before = i;
    }
    if (is_last) break;
  }
  return clauses;
}

bool has_clause(const std::vector<TableClause>& clauses, const TableClause& wanted) {
  return std::ranges::any_of(clauses, [&](const TableClause& clause) {
    return clause.kind == wanted.kind && clause.name == wanted.name;
  });
}

const TableClause* find_clause(const std::vector<TableClause>& clauses, TableClause::Kind kind,
                               std::string_view name) {
  const auto found = std::ranges::find_if(clauses, [&](const TableClause& clause) {
    return clause.kind == kind && changes::same_name(clause.name, name);
  });
  return found == clauses.end() ? nullptr : &*found;
}

std::string removal_of(const TableClause& clause, const ddl::Dialect& server) {
  using enum TableClause::Kind;
  if (clause.kind == primary_key) return "DROP PRIMARY KEY";
  const std::string_view noun = clause.is_index()            ? "KEY"
                                : clause.kind == column      ? "COLUMN"
                                : clause.kind == foreign_key ? "FOREIGN KEY"
                                : server.mariadb             ? "CONSTRAINT"
                                                             : "CHECK";
  return fmt::format("DROP {} {}", noun, ddl::quote_name(clause.name));
}

std::string clause_list(const std::vector<TableClause>& clauses) {
  std::string list = "(";
  for (const TableClause& clause : clauses) list.append(list.size() > 1 ? ", " : "").append(clause.text);
  return list + ")";
}

}  // namespace millrace::sink::my

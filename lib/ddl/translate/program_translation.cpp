#include "ddl/translate/program_translation.hpp"

#include <algorithm>

#include "ddl/translate/collation_translation.hpp"
#include "ddl/translate/table_translation.hpp"
#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::ddl {
namespace {

// ReservedWords are words that servers reserve from some version on. Before that they are ordinary names,
// and appear as keywords at most before a bracket.
struct ReservedWords {
  unsigned since_mysql;
  unsigned since_mariadb;
  std::string_view words;
};

constexpr ReservedWords kReservedWords[] = {
    {50700, kNever, "GENERATED OPTIMIZER_COSTS STORED VIRTUAL IO_AFTER_GTIDS IO_BEFORE_GTIDS"},
    {80000, kNever,
     "CUBE CUME_DIST DENSE_RANK FIRST_VALUE GROUPING GROUPS JSON_TABLE LAG LAST_VALUE LATERAL LEAD NTH_VALUE "
     "NTILE PERCENT_RANK RANK SYSTEM"},
    {80400, kNever, "MANUAL PARALLEL QUALIFY TABLESAMPLE"},
    {90200, kNever, "LIBRARY EXTERNAL"},
    {kNever, 0,
     "PORTION RETURNING PAGE_CHECKSUM REF_SYSTEM_ID STATS_AUTO_RECALC STATS_PERSISTENT STATS_SAMPLE_PAGES"},
    {kNever, 100600, "OFFSET"},
    {kNever, 110700, "VECTOR"}};

constexpr std::string_view kProgramKinds = "VIEW PROCEDURE FUNCTION PACKAGE TRIGGER EVENT";

// A ProgramTranslator copies the tokens of one statement, with the spaces and comments between them.
class ProgramTranslator {
 public:
  ProgramTranslator(std::string_view sql, const Dialect& source, const ServerProfile& target)
      : sql_(sql), source_(source), target_(target), tokens_(tokenize(sql, source)) {
    for (const Token& token : tokens_) texts_.emplace_back(token.text);
  }

  ProgramTranslation run(const Statement& statement, Definer definer) {
    ProgramTranslation result;
    const bool is_program =
        statement.object() == ObjectKind::view || statement.object() == ObjectKind::program;
    const std::size_t kind = is_program ? find(kProgramKinds, tokens_.size()) : 0;
    if (definer == Definer::current) remove_definer(kind);
    if (is_program && kind < tokens_.size() && source_.mariadb && !target_.dialect.mariadb) {
      if (statement.or_replace && !tokens_[kind].is("VIEW")) {
        remove(find("OR", kind), 2);
        result.statements.push_back(
            fmt::format("DROP {} IF EXISTS {}", tokens_[kind].text, name_as_written(statement)));
      }
      result.may_exist = statement.creates && statement.conditional;
      if (result.may_exist) remove(kind + 1, 3);
    }
    for (std::size_t i = 1; i + 1 < tokens_.size() && !has_same_syntax(source_, target_.dialect); ++i) {
      if (is_program && is_newly_reserved(i)) texts_[i] = quote_name(tokens_[i].text);
      if (tokens_[i - 1].is("COLLATE")) translate_collation_at(i);
      if (is_program && is_charset_of_declaration(i)) spell_out_collation_at(i);
    }
    result.statements.push_back(joined());
    return result;
  }

 private:
  // Returns the index of the first token before `end` that is one of `words`, or `end`.
  std::size_t find(std::string_view words, std::size_t end) const {
    std::size_t at = 0;
    while (at < end && (!tokens_[at].is_any(words) || (at > 0 && tokens_[at - 1].is_any("= @")))) ++at;
    return at;
  }

  void remove(std::size_t first, std::size_t count) {
    for (std::size_t i = first; i < std::min(first + count, texts_.size()); ++i) texts_[i].clear();
  }

  std::string_view name_as_written(const Statement& statement) const {
    return sql_.substr(statement.mentions[0].begin, statement.mentions[0].end - statement.mentions[0].begin);
  }

  // The account's name ends at the next clause, or at the kind of object.
  void remove_definer(std::size_t kind) {
    const std::size_t start = find("DEFINER", kind);
    if (start == kind || !tokens_[start + 1].is("=")) return;
    remove(start, find("SQL AGGREGATE", kind) - start);
  }

  bool is_newly_reserved(std::size_t at) const {
    if (tokens_[at + 1].is("(") || tokens_[at - 1].is_any("@ .")) return false;
    if (at >= 2 && tokens_[at - 2].is("LIMIT")) return false;
    return std::ranges::any_of(kReservedWords, [&](const ReservedWords& each) {
      return target_.dialect.is_at_least(each.since_mysql, each.since_mariadb) &&
             !source_.is_at_least(each.since_mysql, each.since_mariadb) && tokens_[at].is_any(each.words);
    });
  }

  void translate_collation_at(std::size_t at) {
    const Encoding named = Encoding::of_collation(tokens_[at].value);
    const Encoding found = translate_collation(named, target_).encoding;
    if (found != named && !found.collation.empty()) texts_[at] = found.collation;
  }

  // Whether the token is the character set in a type without a collation. A cast takes no collation.
  bool is_charset_of_declaration(std::size_t at) const {
    const std::size_t words = tokens_[at - 1].is("CHARSET") ? 1 : 2;
    if (at <= words || tokens_[at + 1].is_any("COLLATE BINARY") || !tokens_[at].is_name() ||
        (words == 2 && !(tokens_[at - 2].is("CHARACTER") && tokens_[at - 1].is("SET"))) ||
        !tokens_[at - words - 1].is_any(") CHAR TINYTEXT TEXT MEDIUMTEXT LONGTEXT"))
      return false;
    std::size_t type = at - words - 1;
    if (tokens_[type].is(")")) {
      while (type > 2 && !tokens_[type].is("(")) --type;
      --type;
    }
    // A table in the body may have its COLLATE after other attributes.
    const auto rest = std::span(tokens_).subspan(at);
    const auto end = std::ranges::find_if(
        rest, [](const Token& token) { return token.is_any("COLLATE , ; BEGIN RETURN RETURNS"); });
    return type > 0 && !tokens_[type - 1].is_any("AS , RETURNING") &&
           (end == rest.end() || !end->is("COLLATE"));
  }

  // The servers have other default collations, and refuse to compare a column with a variable that has
  // another.
  void spell_out_collation_at(std::size_t at) {
    const Encoding declared = {Encoding::of_collation(sys::to_lower(tokens_[at].value)).charset, ""};
    const Encoding found =
        translate_collation(with_default_collation(declared, source_, target_), target_).encoding;
    const auto usual = target_.default_collations.find(found.charset);
    if (found.charset == declared.charset && !found.collation.empty() &&
        usual != target_.default_collations.end() && usual->second != found.collation)
      texts_[at] += " COLLATE " + found.collation;
  }

  // If the target would run other versioned comments, all comments go.
  std::string joined() const {
    const bool keeps_comments = runs_same_comments(sql_, source_, target_.dialect);
    std::string sql;
    const char* copied = sql_.data();
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      const std::string_view gap(copied, tokens_[i].text.data());
      sql.append(keeps_comments || gap.find_first_not_of(" \t\r\n") == gap.npos ? gap : " ")
          .append(texts_[i]);
      copied = tokens_[i].text.data() + tokens_[i].text.size();
    }
    return sql;
  }

  std::string_view sql_;
  const Dialect& source_;
  const ServerProfile& target_;
  std::vector<Token> tokens_;
  std::vector<std::string> texts_;  // What each token becomes.
};

}  // namespace

ProgramTranslation translate_program(std::string_view sql, std::string_view db, const Dialect& source,
                                     const ServerProfile& target, Definer definer) {
  const Statement statement = classify(sql, db, source);
  if (statement.kind == StatementKind::unknown) return {{std::string(sql)}};
  return ProgramTranslator(sql, source, target).run(statement, definer);
}

bool runs_same_comments(std::string_view sql, const Dialect& source, const Dialect& target) try {
  return std::ranges::all_of(versioned_comments(sql, source), [&](const VersionedComment& comment) {
    return comment.is_run_by(source) == comment.is_run_by(target);
  });
} catch (const sys::Error&) {
  return true;  // The target will say what is wrong with the statement.
}

}  // namespace millrace::ddl

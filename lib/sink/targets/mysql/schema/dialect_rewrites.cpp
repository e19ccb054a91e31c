#include "sink/targets/mysql/schema/dialect_rewrites.hpp"

#include <vector>

#include "sys/text/text.hpp"

namespace millrace::sink::my {
namespace {

// Builds a copy of a statement with some parts replaced. The parts must be given from left to right.
class SqlPatcher {
 public:
  explicit SqlPatcher(std::string_view sql) : rest_(sql) {}

  void replace(std::string_view part, std::string_view text) {
    const auto offset = static_cast<std::size_t>(part.data() - rest_.data());
    result_.append(rest_.substr(0, offset)).append(text);
    rest_.remove_prefix(offset + part.size());
  }

  void insert_after(const ddl::Token& token, std::string_view text) {
    replace(token.text.substr(token.text.size()), " " + std::string(text));
  }

  std::string finish() const { return result_ + std::string(rest_); }

 private:
  std::string_view rest_;
  std::string result_;
};

// Whether the column definition or the table options around token `at` already choose a collation.
bool item_has_collation(const std::vector<ddl::Token>& tokens, std::size_t at) {
  const auto starts_option = [&](std::size_t i) {
    return tokens[i].is("COLLATE") || (tokens[i].is("DEFAULT") && tokens[i + 1].is("COLLATE"));
  };
  for (const bool is_forward : {true, false}) {
    int depth = 0;
    for (std::size_t i = at; i < tokens.size(); is_forward ? ++i : --i) {
      const ddl::Token& token = tokens[i];
      if (token.is_any("( )")) depth += token.is("(") == is_forward ? 1 : -1;
      if (depth < 0 || (depth == 0 && token.is(",") && !(is_forward && starts_option(i + 1)))) break;
      if (depth == 0 && token.is_any("COLLATE BINARY")) return true;
    }
  }
  return false;
}

// Servers print these options in versioned comments so that other servers can ignore them. None of them
// affects a value.
bool is_dispensable(const ddl::VersionedComment& comment) {
  const std::string_view text = sys::trim(comment.text);
  const std::string word = sys::to_lower(text.substr(0, text.find_first_of(" =")));
  constexpr unsigned kInvisibleIndex = 80000;
  const std::string lower = sys::to_lower(text);
  return word == "srid" || word == "compressed" || word == "autoextend_size" || word == "encryption" ||
         word.ends_with("engine_attribute") || lower.starts_with("default encryption") ||
         lower.starts_with("read only") || lower == "not secondary" || lower == "not enforced" ||
         (lower == "invisible" && comment.version == kInvisibleIndex);
}

// MySQL rounds a fraction of a second and MariaDB cuts it, and each has a mode for doing as the other.
std::string other_sql_mode(std::string_view mode, bool is_from_mariadb) {
  std::vector<std::string> kept;
  bool imitates_other = false;
  for (const std::string_view name : sys::split(mode, ',')) {
    if (name.ends_with("_FRACTIONAL")) {
      imitates_other = true;
    } else if (!name.empty() && name != "NO_AUTO_CREATE_USER") {
      kept.emplace_back(name);
    }
  }
  if (!imitates_other)
    kept.emplace_back(is_from_mariadb ? "TIME_TRUNCATE_FRACTIONAL" : "TIME_ROUND_FRACTIONAL");
  return sys::join(kept, ",");
}

}  // namespace

// Later versions of MariaDB use the same mapping.
std::string_view mariadb_collation(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kCounterparts[] = {
      {"utf8mb4_0900_ai_ci", "utf8mb4_uca1400_nopad_ai_ci"},
      {"utf8mb4_0900_as_ci", "utf8mb4_uca1400_nopad_as_ci"},
      {"utf8mb4_0900_as_cs", "utf8mb4_uca1400_nopad_as_cs"},
      {"utf8mb4_0900_bin", "utf8mb4_nopad_bin"}};
  for (const auto& [mysql, mariadb] : kCounterparts) {
    if (sys::equal_ignoring_case(name, mysql)) return mariadb;
  }
  return name;
}

std::string_view default_utf8mb4_collation(const ddl::Dialect& source, const ddl::Dialect& target) {
  if (!source.mariadb) return source.version >= 80000 ? "utf8mb4_0900_ai_ci" : "utf8mb4_general_ci";
  constexpr unsigned kConfigurable = 110200;  // From here on, character_set_collations can choose it.
  if (source.version < kConfigurable) return "utf8mb4_general_ci";
  if (target.mariadb && target.version >= kConfigurable) return "";
  return source.version < 110500 ? "utf8mb4_general_ci" : "utf8mb4_uca1400_ai_ci";
}

std::string setting_for_other_flavor(std::string_view name, std::string_view value, bool is_from_mariadb) {
  constexpr std::string_view kNumberOfMysqlDefault = "255";
  if (name == "sql_mode") return other_sql_mode(value, is_from_mariadb);
  if (is_from_mariadb || !name.starts_with("collation_")) return std::string(value);
  return std::string(mariadb_collation(value == kNumberOfMysqlDefault ? "utf8mb4_0900_ai_ci" : value));
}

std::string with_mariadb_collations(std::string_view sql, const ddl::Dialect& dialect) {
  SqlPatcher patched(sql);
  bool names_collation = false;
  for (const ddl::Token& token : ddl::tokenize(sql, dialect)) {
    if (names_collation && token.is("=")) continue;
    if (names_collation && mariadb_collation(token.value) != token.value)
      patched.replace(token.text, mariadb_collation(token.value));
    names_collation = token.is("COLLATE");
  }
  return patched.finish();
}

std::string with_utf8mb4_collation(std::string_view sql, const ddl::Dialect& dialect,
                                   std::string_view collation) {
  SqlPatcher patched(sql);
  const std::vector<ddl::Token> tokens = ddl::tokenize(sql, dialect);
  std::vector<bool> is_in_cast = {false};  // For each open bracket. A cast takes no COLLATE.
  for (std::size_t i = 2; i < tokens.size(); ++i) {
    if (tokens[i].is("(")) is_in_cast.push_back(tokens[i - 1].is_any("CAST CONVERT JSON_VALUE"));
    if (tokens[i].is(")") && is_in_cast.size() > 1) is_in_cast.pop_back();
    if (!sys::equal_ignoring_case(tokens[i].value, "utf8mb4") || is_in_cast.back()) continue;
    const bool is_declared = tokens[i - (tokens[i - 1].is("=") ? 2 : 1)].is_any("SET CHARSET");
    if (is_declared && !item_has_collation(tokens, i))
      patched.insert_after(tokens[i], "COLLATE " + std::string(collation));
  }
  return patched.finish();
}

std::string with_table_option(std::string_view sql, const ddl::Dialect& dialect, std::string_view option) {
  SqlPatcher patched(sql);
  int depth = 0;
  for (const ddl::Token& token : ddl::tokenize(sql, dialect)) {
    if (token.is("(")) ++depth;
    if (!token.is(")") || --depth > 0) continue;
    patched.insert_after(token, option);
    break;
  }
  return patched.finish();
}

std::string with_same_comments(std::string_view sql, const ddl::Dialect& source, const ddl::Dialect& target) {
  SqlPatcher patched(sql);
  const char* done = sql.data();
  for (const ddl::VersionedComment& comment : ddl::versioned_comments(sql, source)) {
    const bool has_run = comment.is_run_by(source);
    if (has_run == comment.is_run_by(target)) continue;
    if (comment.whole.data() < done) continue;  // It encloses a comment that was already rewritten.
    patched.replace(comment.whole,
                    has_run && !is_dispensable(comment) ? " " + std::string(comment.text) + " " : " ");
    done = comment.whole.data() + comment.whole.size();
  }
  return patched.finish();
}

}  // namespace millrace::sink::my

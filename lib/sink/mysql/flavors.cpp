#include "sink/mysql/flavors.hpp"

#include <vector>

#include "sys/text.hpp"

namespace millrace::sink::my {
namespace {

// The same that later versions of MariaDB take these names for.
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

std::string setting_for_other_flavor(std::string_view name, std::string_view value, bool is_from_mariadb) {
  constexpr std::string_view kNumberOfMysqlDefault = "255";
  if (name == "sql_mode") return other_sql_mode(value, is_from_mariadb);
  if (is_from_mariadb || !name.starts_with("collation_")) return std::string(value);
  return std::string(mariadb_collation(value == kNumberOfMysqlDefault ? "utf8mb4_0900_ai_ci" : value));
}

std::string with_mariadb_collations(std::string_view sql, const ddl::Dialect& dialect) {
  std::string result;
  std::size_t copied = 0;
  bool names_collation = false;
  for (const ddl::Token& token : ddl::tokenize(sql, dialect)) {
    if (names_collation && token.is("=")) continue;
    if (names_collation && mariadb_collation(token.value) != token.value) {
      const auto offset = static_cast<std::size_t>(token.text.data() - sql.data());
      result.append(sql.substr(copied, offset - copied)).append(mariadb_collation(token.value));
      copied = offset + token.text.size();
    }
    names_collation = token.is("COLLATE");
  }
  return result.append(sql.substr(copied));
}

}  // namespace millrace::sink::my

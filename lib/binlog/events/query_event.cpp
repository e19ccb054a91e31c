#include "binlog/events/query_event.hpp"

#include <optional>

#include "binlog/events/byte_reader.hpp"
#include "binlog/events/collations.hpp"
#include "binlog/events/expand.hpp"
#include "changes/codec/charset.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog {
namespace {

// The session settings that a query event records. A setting that the event omits has its default.
struct StatusVariables {
  std::optional<std::uint32_t> options;
  std::uint64_t sql_mode = 0;
  std::uint16_t auto_increment_increment = 1;
  std::uint16_t auto_increment_offset = 1;
  std::uint16_t client_collation = 0;
  std::uint16_t connection_collation = 0;
  std::uint16_t server_collation = 0;
  std::uint16_t utf8mb4_collation = 0;
  std::uint16_t locale = 0;
  std::string_view time_zone;  // Logged only if the statement used the time zone.
  std::uint64_t microseconds = 0;
  std::optional<bool> explicit_defaults_for_timestamp;
  std::uint8_t alter_phase = 0;
};

void skip_database_names(ByteReader& in) {
  constexpr std::uint8_t kTooManyToList = 254;
  const std::uint8_t count = in.byte();
  for (unsigned i = 0; count != kTooManyToList && i < count; ++i) {
    while (in.byte() != 0) continue;
  }
}

// Variables carry no size, so reading stops at an unknown one. Servers write the newer variables last.
bool read_variable(ByteReader& in, StatusVariables& into) {
  // clang-format off
  switch (in.byte()) {
    case 0: into.options = in.u32(); break;
    case 1: into.sql_mode = in.little(8); break;
    case 3: into.auto_increment_increment = in.u16(); into.auto_increment_offset = in.u16(); break;
    case 4:
      into.client_collation = in.u16(); into.connection_collation = in.u16(); into.server_collation = in.u16();
      break;
    case 5: into.time_zone = in.short_string(); break;
    case 6: in.short_string(); break;                     // catalog
    case 7: into.locale = in.u16(); break;
    case 8: in.take(2); break;                            // the database's collation
    case 9: case 17: case 129: in.take(8); break;         // tables of a multi-update; XID
    case 10: in.take(4); break;                           // size in the source's log
    case 11: in.short_string(); in.short_string(); break; // invoker
    case 12: skip_database_names(in); break;
    case 13: case 128: into.microseconds = in.little(3); break;
    case 16: into.explicit_defaults_for_timestamp = in.byte() != 0; break;
    case 18: into.utf8mb4_collation = in.u16(); break;
    case 19: case 20: in.take(1); break;                  // sql_require_primary_key; default_table_encryption
    case 130: into.alter_phase = in.byte(); return false;
    case 131: in.take(in.byte() * std::size_t{4}); break; // character_set_collations
    default: return false;
  }
  // clang-format on
  return true;
}

StatusVariables read_variables(std::string_view bytes) {
  StatusVariables variables;
  for (ByteReader in(bytes); !in.empty() && read_variable(in, variables);) continue;
  return variables;
}

// The names of the sql_mode flags, in the order of their bits.
constexpr std::string_view kCommonModes =
    "REAL_AS_FLOAT PIPES_AS_CONCAT ANSI_QUOTES IGNORE_SPACE IGNORE_BAD_TABLE_OPTIONS ONLY_FULL_GROUP_BY "
    "NO_UNSIGNED_SUBTRACTION NO_DIR_IN_CREATE POSTGRESQL ORACLE MSSQL DB2 MAXDB NO_KEY_OPTIONS "
    "NO_TABLE_OPTIONS NO_FIELD_OPTIONS MYSQL323 MYSQL40 ANSI NO_AUTO_VALUE_ON_ZERO NO_BACKSLASH_ESCAPES "
    "STRICT_TRANS_TABLES STRICT_ALL_TABLES NO_ZERO_IN_DATE NO_ZERO_DATE ALLOW_INVALID_DATES "
    "ERROR_FOR_DIVISION_BY_ZERO TRADITIONAL NO_AUTO_CREATE_USER HIGH_NOT_PRECEDENCE NO_ENGINE_SUBSTITUTION "
    "PAD_CHAR_TO_FULL_LENGTH ";
constexpr std::string_view kMariadbModes =
    "EMPTY_STRING_IS_NULL SIMULTANEOUS_ASSIGNMENT TIME_ROUND_FRACTIONAL";
constexpr std::string_view kMysqlModes = "TIME_TRUNCATE_FRACTIONAL";

std::string sql_mode_names(std::uint64_t bits, const mysql::ServerVersion& server) {
  const std::string all = std::string(kCommonModes).append(server.is_mariadb() ? kMariadbModes : kMysqlModes);
  std::vector<std::string> names;
  for (const std::string_view name : sys::split(all, ' ')) {
    if ((bits & 1) != 0) names.emplace_back(name);
    bits >>= 1;
  }
  return sys::join(names, ",");
}

using Session = decltype(changes::Ddl::session);

Session session_of(const StatusVariables& variables, std::uint32_t time, const mysql::ServerVersion& server) {
  Session session;
  const auto set = [&](const char* name, std::uint64_t number) {
    session.emplace_back(name, std::to_string(number));
  };
  session.emplace_back("timestamp", fmt::format("{}.{:06}", time, variables.microseconds));
  if (!sys::is_utf8(variables.time_zone)) fail_damaged("its time zone is not UTF-8");
  if (!variables.time_zone.empty()) session.emplace_back("time_zone", variables.time_zone);
  session.emplace_back("sql_mode", sql_mode_names(variables.sql_mode, server));
  if (variables.client_collation != 0) {
    session.emplace_back("character_set_client", charset_of_collation(variables.client_collation));
    set("collation_connection", variables.connection_collation);
    set("collation_server", variables.server_collation);
  }
  constexpr std::uint16_t kUsualUtf8mb4Collation = 255;
  if (variables.utf8mb4_collation != 0 && variables.utf8mb4_collation != kUsualUtf8mb4Collation) {
    set("default_collation_for_utf8mb4", variables.utf8mb4_collation);
  }
  set("auto_increment_increment", variables.auto_increment_increment);
  set("auto_increment_offset", variables.auto_increment_offset);
  set("lc_time_names", variables.locale);

  const auto has_option = [&](unsigned bit) { return (variables.options.value_or(0) >> bit & 1) != 0; };
  set("foreign_key_checks", !has_option(26));
  if (variables.explicit_defaults_for_timestamp) {
    set("explicit_defaults_for_timestamp", *variables.explicit_defaults_for_timestamp);
  }
  if (server.is_mariadb()) {
    if (server.number >= 101000) set("explicit_defaults_for_timestamp", has_option(24));
    if (has_option(15)) set("check_constraint_checks", 0);
    if (has_option(28)) set("sql_if_exists", 1);
  }
  return session;
}

// Converts a statement that has raw bytes in a literal. Each byte that is not a character becomes U+FFFD.
std::string readable_text(std::string_view bytes, const changes::Charset& charset) {
  constexpr std::size_t kLongestCharacter = 4;
  std::string text;
  while (!bytes.empty()) {
    std::size_t size = 1;
    while (size <= kLongestCharacter && !charset.to_utf8(bytes.substr(0, size), text)) ++size;
    if (size > kLongestCharacter) text += "\ufffd";
    bytes.remove_prefix(size > kLongestCharacter ? 1 : size);
  }
  return text;
}

}  // namespace

changes::Ddl ddl_record(std::string_view db, std::string_view text, std::string_view charset) {
  const changes::Charset client(charset);
  changes::Ddl record{readable_text(db, changes::Charset("utf8mb4")), ""};
  if (!client.to_utf8(text, record.sql)) {
    record.sql = readable_text(text, client);
    record.exact_bytes = text;
  }
  return record;
}

QueryEvent::QueryEvent(const Event& event) : time_(event.time) {
  ByteReader in(event.body);
  in.take(4);  // thread
  duration_ = in.u32();
  const std::uint8_t db_size = in.byte();
  in.take(2);  // error
  const std::uint16_t variables_size = in.u16();
  if (event.type == EventType::execute_load_query) in.take(13);  // which file LOAD DATA read
  variables_ = in.take(variables_size);
  db_ = in.take(db_size);
  in.byte();
  text_ = event.type == EventType::compressed_query ? expand_event(in.rest(), expanded_) : in.rest();
}

bool QueryEvent::is_uncommitted_alter() const {
  constexpr std::uint8_t kStartOrRollback = 2 | 8;
  return (read_variables(variables_).alter_phase & kStartOrRollback) != 0;
}

LoggedStatement QueryEvent::statement(const mysql::ServerVersion& server) const {
  const StatusVariables variables = read_variables(variables_);
  const std::string_view charset =
      variables.client_collation == 0 ? "utf8mb4" : charset_of_collation(variables.client_collation);
  LoggedStatement statement{ddl_record(db_, text_, charset), variables.sql_mode};
  statement.record.time = time_;
  statement.record.session = session_of(variables, time_, server);
  return statement;
}

}  // namespace millrace::binlog

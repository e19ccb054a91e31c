#include "sink/targets/mysql/schema/replicated_ddl.hpp"

#include <mariadb/mysqld_error.h>

#include <algorithm>
#include <set>

#include "changes/codec/charset.hpp"
#include "changes/codec/json.hpp"
#include "mysql/quote.hpp"
#include "sink/dialect.hpp"
#include "sink/sql_adapter.hpp"
#include "sink/targets/mysql/schema/definitions.hpp"
#include "sink/targets/mysql/schema/dialect_rewrites.hpp"
#include "sink/targets/mysql/schema/table_check.hpp"
#include "sink/targets/mysql/schema/time_zones.hpp"
#include "sys/text/digest.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::my {
namespace {

using ddl::MentionRole;
using ddl::StatementKind;

std::string assignment(const std::string& name, const std::string& value) {
  const std::string literal = changes::is_number(value) ? value : mysql::quote_text(value);
  return fmt::format("@@session.{} = {}", mysql::quote_name(name), literal);
}

bool is_settable(std::string_view name) {
  return name != "system_time_zone" && name != "lower_case_table_names" && !name.ends_with("_database");
}

// Ignores a setting or an engine that this server lacks, or that only administrators may set.
void set_if_possible(WatchedConnection& connection, const std::string& assignment) {
  try {
    connection.execute("SET " + assignment);
  } catch (const mysql::Error& error) {
    constexpr unsigned codes[] = {ER_UNKNOWN_SYSTEM_VARIABLE, ER_UNKNOWN_STORAGE_ENGINE,
                                  ER_SPECIFIC_ACCESS_DENIED_ERROR};
    if (std::ranges::count(codes, error.code()) == 0) throw;
  }
}

// The statement's default database may be missing on the target. The previous statement's database must not
// stay in effect then.
void use_database(WatchedConnection& connection, const std::string& db) {
  try {
    if (!db.empty()) {
      connection.execute("USE " + mysql::quote_name(db));
      return;
    }
  } catch (const mysql::Error& error) {
    if (error.code() != ER_BAD_DB_ERROR && error.code() != ER_DBACCESS_DENIED_ERROR) throw;
  }
  connection.execute("USE information_schema");
}

// Whether the error is the one that a statement gives when it has already run.
bool says_already_done(const mysql::Error& error) {
  constexpr unsigned codes[] = {ER_DB_CREATE_EXISTS,        ER_DB_DROP_EXISTS,    ER_TABLE_EXISTS_ERROR,
                                ER_BAD_TABLE_ERROR,         ER_UNKNOWN_VIEW,      ER_UNKNOWN_SEQUENCES,
                                ER_SP_ALREADY_EXISTS,       ER_SP_DOES_NOT_EXIST, ER_NONEXISTING_GRANT,
                                ER_NONEXISTING_TABLE_GRANT, ER_CANNOT_USER};
  return std::ranges::count(codes, error.code()) > 0;
}

ddl::Name marker(const std::string& task_tag, std::string_view side) {
  return {"millrace", fmt::format("swap_{}_{}", task_tag, side)};
}

}  // namespace

ReplicatedDdl::ReplicatedDdl(const changes::Ddl& ddl, const changes::Start& stream, std::string source_zone)
    : ddl_(ddl),
      stream_(stream),
      source_zone_(std::move(source_zone)),
      dialect_(dialect_of(ddl, stream)),
      statement_(ddl::classify(ddl.sql, ddl.db, dialect_)) {}

std::string_view ReplicatedDdl::sql() const {
  return std::string_view(ddl_.sql).substr(
      0, statement_.runnable_size > 0 ? statement_.runnable_size : ddl_.sql.size());
}

std::string ReplicatedDdl::setting_for(const mysql::ServerVersion& target, const std::string& name,
                                       const std::string& value) const {
  if (name == "time_zone" && value == "SYSTEM" && !source_zone_.empty()) return source_zone_;
  if (target.is_mariadb() == dialect_.mariadb) return value;
  return setting_for_other_flavor(name, value, dialect_.mariadb);
}

std::string ReplicatedDdl::zone_for(WatchedConnection& connection) const {
  std::string zone = setting_for(connection.server(), "time_zone", std::string(ddl_.variable("time_zone")));
  if (zone != "SYSTEM" || !source_zone_.empty()) return zone;
  zone = substitute_for_system_zone(connection, ddl_, statement_, dialect_);
  if (zone.empty()) {
    sys::fail(
        "a statement depends on the time zone of the source's machine, which the target's is not known to "
        "share; name it with --source-zone: {}",
        quote_statement(ddl_, stream_));
  }
  return zone;
}

std::string ReplicatedDdl::session_statement(const mysql::ServerVersion& target) const {
  std::vector<std::string> assignments;
  for (const auto& [name, value] : ddl_.session) {
    if (name != "character_set_client" && is_settable(name))
      assignments.push_back(assignment(name, setting_for(target, name, value)));
  }
  return assignments.empty() ? "" : "SET " + sys::join(assignments, ", ");
}

void ReplicatedDdl::enter_session(WatchedConnection& connection) const {
  const std::string zone = zone_for(connection);
  use_database(connection, ddl_.db);
  // Without autocommit, MariaDB's EXCHANGE PARTITION waits for a lock of its own.
  connection.execute("SET autocommit = 1, foreign_key_checks = 1, sql_mode = ''");
  for (const auto& [name, value] : ddl_.session) {
    if (name == "timestamp" && statement_.kind == StatementKind::alter_table) {  // It may fill a new column.
      connection.execute("SET " + assignment(name, value));
    } else if (is_settable(name)) {
      set_if_possible(
          connection,
          assignment(name, name == "time_zone" ? zone : setting_for(connection.server(), name, value)));
    }
  }
}

void ReplicatedDdl::leave_session(WatchedConnection& connection) const {
  for (const auto& [name, value] : ddl_.session) {
    if (is_settable(name))
      set_if_possible(connection, fmt::format("@@session.{} = DEFAULT", mysql::quote_name(name)));
  }
  connection.execute(fmt::format("{}, autocommit = 0", kRowSession));
}

std::string ReplicatedDdl::utf8mb4_collation(WatchedConnection& connection) const {
  constexpr std::string_view kNumberOfGeneralCi = "45";
  if (ddl_.variable("default_collation_for_utf8mb4") == kNumberOfGeneralCi) return "utf8mb4_general_ci";
  return std::string(default_utf8mb4_collation(dialect_, connection.traits().dialect));
}

// The stream carries the database's character set only with a CREATE TABLE that inherits it.
std::string ReplicatedDdl::missing_table_option(WatchedConnection& connection) const {
  const std::string_view charset = ddl_.variable("character_set_database");
  const std::string_view collation = ddl_.variable("collation_database");
  if (charset.empty() || statement_.kind != StatementKind::create_table || statement_.sequence) return "";
  const std::string found = database_collation(connection, statement_.mentions.front().name.db).value_or("");
  if (collation.empty() ? ddl::Encoding::of_collation(found).charset == charset : found == collation)
    return "";
  return "DEFAULT CHARSET=" + mysql::quote_name(charset) +
         (collation.empty() ? "" : " COLLATE=" + mysql::quote_name(collation));
}

std::string ReplicatedDdl::sql_with_database_encoding(WatchedConnection& connection) const {
  const std::string option = missing_table_option(connection);
  return option.empty() ? std::string(sql()) : with_table_option(sql(), dialect_, option);
}

std::string ReplicatedDdl::translated(std::string sql, const ddl::Dialect& dialect,
                                      WatchedConnection& connection, const std::string& table_option) const {
  if (statement_.kind == StatementKind::unknown) return sql;
  const ServerTraits& target = connection.traits();
  sql = with_same_comments(sql, dialect, target.dialect);
  if (!table_option.empty()) sql = with_table_option(sql, dialect, table_option);
  const bool declares_text = defines_table() || statement_.kind == StatementKind::create_database ||
                             statement_.kind == StatementKind::alter_database;
  if (const std::string collation = utf8mb4_collation(connection);
      declares_text && !collation.empty() && collation != target.default_collations.at("utf8mb4")) {
    sql = with_utf8mb4_collation(sql, dialect, collation);
  }
  return target.dialect.mariadb && !dialect.mariadb ? with_mariadb_collations(sql, dialect) : sql;
}

std::string ReplicatedDdl::sql_for(WatchedConnection& connection) const {
  return translated(std::string(sql()), dialect_, connection, missing_table_option(connection));
}

std::string ReplicatedDdl::bytes_for(WatchedConnection& connection, std::string_view first_rename,
                                     const std::string& table_option) const {
  std::string bytes = ddl_.exact_bytes;
  ddl::Dialect dialect = dialect_;
  dialect.encoding = connection.query_value("SELECT @@character_set_client").value_or("");
  if (bytes.empty() &&
      (dialect.encoding == "binary" || !changes::Charset(dialect.encoding).from_utf8(ddl_.sql, bytes))) {
    // A new name from --rename may be beyond the source's character set.
    if (dialect.encoding != "binary") connection.execute("SET character_set_client = utf8mb4");
    dialect.encoding.clear();
    bytes = ddl_.sql;
  }
  bytes.resize(bytes.size() - std::min(bytes.size(), ddl_.sql.size() - sql().size()));
  bytes = translated(std::move(bytes), dialect, connection, table_option);
  if (!first_rename.empty())
    bytes.insert(ddl::classify(bytes, ddl_.db, dialect).mentions.at(0).begin, first_rename);
  return bytes;
}

void ReplicatedDdl::run(WatchedConnection& connection, std::string_view first_rename) const {
  connection.traits();  // Must be read before the source's session settings apply.
  const std::string table_option = missing_table_option(connection);
  try {
    enter_session(connection);
    connection.execute(bytes_for(connection, first_rename, table_option));
  } catch (const mysql::Error& error) {
    if (is_transient(error)) throw;
    leave_session(connection);
    throw mysql::Error(error.code(), fmt::format("{}, in: {}", error.what(), quote_statement(ddl_, stream_)));
  }
  leave_session(connection);
}

// Swapping two tables with equal definitions changes no fingerprint, so the same RENAME also moves a marker
// table.
bool ReplicatedDdl::permutes_tables() const {
  const auto sorted = [this](MentionRole role) {
    const std::vector<ddl::Name> names = statement_.names(role);
    return std::set(names.begin(), names.end());
  };
  return statement_.kind == StatementKind::rename_table &&
         sorted(MentionRole::subject) == sorted(MentionRole::new_name);
}

// Whether the statement may move values without changing any definition: it exchanges a partition, or gives
// one column the former name of another.
bool ReplicatedDdl::permutes_contents() const {
  if (statement_.kind != StatementKind::alter_table) return false;
  if (!statement_.names(MentionRole::exchanged).empty()) return true;
  const std::vector<ddl::Token> all = tokens();
  const auto same = [](const ddl::Token& a, const ddl::Token& b) {
    const auto name = [](const ddl::Token& token) { return token.value.empty() ? token.text : token.value; };
    return b.is_name() && sys::equal_ignoring_case(name(a), name(b));
  };
  for (std::size_t at = 0; at + 3 < all.size(); ++at) {
    if (!all[at].is("CHANGE") && !(all[at].is("RENAME") && all[at + 1].is("COLUMN"))) continue;
    const std::size_t old = at + (all[at + 1].is("COLUMN") ? 2 : 1);
    const auto uses =
        std::ranges::count_if(all, [&](const ddl::Token& token) { return same(all[old], token); });
    if (uses > 1 && !same(all[old], all[old + 1])) return true;
  }
  return false;
}

std::string ReplicatedDdl::fingerprint(WatchedConnection& connection, const std::string& task_tag) const {
  if (permutes_tables())
    return sys::digest(show_create(connection, marker(task_tag, "before")).value_or("missing"));
  const bool reads_rows = permutes_contents();
  std::string seen;
  for (const ddl::Mention& mention : statement_.mentions) {
    if (mention.role != MentionRole::subject && mention.role != MentionRole::new_name &&
        mention.role != MentionRole::exchanged)
      continue;
    seen += show_create(connection, mention.name).value_or("missing") + '\n';
    if (reads_rows &&
        (mention.role == MentionRole::exchanged || statement_.names(MentionRole::exchanged).empty())) {
      seen +=
          connection.query("CHECKSUM TABLE " + ddl::qualified(mention.name)).at(0).at(1).value_or("") + '\n';
    }
  }
  return sys::digest(seen);
}

// Whether a fingerprint decides if the statement has run. Other statements are safe to repeat, and so is one
// that changes no fingerprint.
bool ReplicatedDdl::needs_fingerprint() const {
  return statement_.kind == StatementKind::alter_table || statement_.kind == StatementKind::rename_table ||
         (statement_.kind == StatementKind::create_table && !statement_.or_replace);
}

void ReplicatedDdl::run_once(WatchedConnection& connection, const StateStore& store,
                             const std::string& task_tag) const {
  const auto current_fingerprint = [&] {
    return needs_fingerprint() ? fingerprint(connection, task_tag) : "";
  };
  const std::string identity =
      sys::digest(fmt::format("{}\n{}\n{}", ddl_.db, ddl_.variable("timestamp"), ddl_.sql));
  const std::optional<std::string> saved_fingerprint = store.detail(connection, NoteKind::ddl, identity);
  if (saved_fingerprint && current_fingerprint() != *saved_fingerprint)
    return TableCheck(connection, *this, store.detail(connection, NoteKind::definition, identity))
        .check_after();
  const auto before =
      defines_table() ? show_create(connection, statement_.mentions.front().name) : std::nullopt;
  const TableCheck check(connection, *this, before);
  check.check_before();
  if (!saved_fingerprint) {
    if (permutes_tables()) {
      connection.execute(fmt::format("{}; CREATE TABLE {} (id INT PRIMARY KEY)", cleanup(task_tag),
                                     marker(task_tag, "before").text()));
    }
    connection.execute(store.clear(NoteKind::ddl) +
                       store.add(NoteKind::ddl, identity, current_fingerprint()) +
                       (before ? store.add(NoteKind::definition, identity, *before) : "") + "COMMIT");
  }
  run_unless_done(connection, store, task_tag, saved_fingerprint.has_value());
  check.check_after();
}

void ReplicatedDdl::run_unless_done(WatchedConnection& connection, const StateStore& store,
                                    const std::string& task_tag, bool was_begun) const {
  try {
    run(connection, permutes_tables() ? fmt::format(" {} TO {}, ", marker(task_tag, "before").text(),
                                                    marker(task_tag, "after").text())
                                      : "");
  } catch (const mysql::Error& error) {
    if (is_transient(error)) throw;
    if (was_begun && !needs_fingerprint() && says_already_done(error)) return;
    connection.execute(store.clear(NoteKind::ddl) + store.clear(NoteKind::definition) + "COMMIT");
    throw;
  }
}

std::string ReplicatedDdl::cleanup(const std::string& task_tag) const {
  if (!permutes_tables()) return "";
  return fmt::format("DROP TABLE IF EXISTS {}, {}", marker(task_tag, "before").text(),
                     marker(task_tag, "after").text());
}

}  // namespace millrace::sink::my

#include "sink/mysql/schema_change.hpp"

#include <mariadb/mysqld_error.h>
#include <xxhash.h>

#include <algorithm>
#include <set>

#include "changes/charset.hpp"
#include "changes/record_json.hpp"
#include "mysql/quote.hpp"
#include "sink/dialect.hpp"
#include "sink/mysql/flavors.hpp"
#include "sink/mysql/zones.hpp"
#include "sys/text.hpp"

namespace millrace::sink::my {
namespace {

using ddl::Kind;
using ddl::Role;

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string assignment(const std::string& name, const std::string& value) {
  const std::string literal = changes::is_number(value) ? value : mysql::quote_text(value);
  return fmt::format("@@session.{} = {}", mysql::quote_name(name), literal);
}

bool is_settable(std::string_view name) {
  return name != "system_time_zone" && name != "lower_case_table_names" && !name.ends_with("_database");
}

// For a setting that this server may lack, or keep for administrators.
void set_if_possible(Link& link, const std::string& assignment) {
  try {
    link.execute("SET " + assignment);
  } catch (const mysql::Error& error) {
    if (error.code() != ER_UNKNOWN_SYSTEM_VARIABLE && error.code() != ER_SPECIFIC_ACCESS_DENIED_ERROR) throw;
  }
}

// A statement may have run in a database that the filter leaves out. It must not fall into that of the last.
void use_database(Link& link, const std::string& db) {
  try {
    if (!db.empty()) {
      link.execute("USE " + mysql::quote_name(db));
      return;
    }
  } catch (const mysql::Error& error) {
    if (error.code() != ER_BAD_DB_ERROR && error.code() != ER_DBACCESS_DENIED_ERROR) throw;
  }
  link.execute("USE information_schema");
}

// What a second run says if the first has had its effect.
bool says_already_done(const mysql::Error& error) {
  constexpr unsigned codes[] = {ER_DB_CREATE_EXISTS,        ER_DB_DROP_EXISTS,    ER_TABLE_EXISTS_ERROR,
                                ER_BAD_TABLE_ERROR,         ER_UNKNOWN_VIEW,      ER_UNKNOWN_SEQUENCES,
                                ER_SP_ALREADY_EXISTS,       ER_SP_DOES_NOT_EXIST, ER_NONEXISTING_GRANT,
                                ER_NONEXISTING_TABLE_GRANT, ER_CANNOT_USER};
  return std::ranges::count(codes, error.code()) > 0;
}

// Without its counter, which a restart of the server may change.
std::string definition_of(Link& link, const std::string& table) {
  try {
    std::string definition = link.query("SHOW CREATE TABLE " + table).at(0).at(1).value_or("");
    if (const std::size_t at = definition.find(" AUTO_INCREMENT=", definition.find("\n)"));
        at != std::string::npos) {
      definition.erase(at, definition.find(' ', at + 1) - at);
    }
    return definition;
  } catch (const mysql::Error& error) {
    if (!is_missing_table(error)) throw;
    return "missing";
  }
}

std::string marker(const std::string& task_tag, std::string_view side) {
  return fmt::format("millrace.swap_{}_{}", task_tag, side);
}

}  // namespace

SchemaChange::SchemaChange(const changes::Ddl& ddl, const changes::Start& stream, std::string source_zone)
    : ddl_(ddl),
      stream_(stream),
      source_zone_(std::move(source_zone)),
      dialect_(dialect_of(ddl, stream)),
      statement_(ddl::classify(ddl.sql, ddl.db, dialect_)) {}

std::string_view SchemaChange::sql() const {
  return std::string_view(ddl_.sql).substr(
      0, statement_.runnable_size > 0 ? statement_.runnable_size : ddl_.sql.size());
}

std::string SchemaChange::setting_for(const mysql::ServerVersion& target, const std::string& name,
                                      const std::string& value) const {
  if (name == "time_zone" && value == "SYSTEM" && !source_zone_.empty()) return source_zone_;
  if (target.is_mariadb() == dialect_.mariadb) return value;
  return setting_for_other_flavor(name, value, dialect_.mariadb);
}

std::string SchemaChange::zone_for(Link& link) const {
  std::string zone = setting_for(link.server(), "time_zone", std::string(ddl_.variable("time_zone")));
  if (zone != "SYSTEM" || !source_zone_.empty()) return zone;
  zone = stand_in_for_system_zone(link, ddl_, statement_, dialect_);
  if (zone.empty()) {
    sys::fail(
        "a statement depends on the time zone of the source's machine, which the target's is not known to "
        "share; name it with --source-zone: {}",
        quote_statement(ddl_, stream_));
  }
  return zone;
}

std::string SchemaChange::session_statement(const mysql::ServerVersion& target) const {
  std::vector<std::string> assignments;
  for (const auto& [name, value] : ddl_.session) {
    if (name != "character_set_client" && is_settable(name))
      assignments.push_back(assignment(name, setting_for(target, name, value)));
  }
  return assignments.empty() ? "" : "SET " + sys::join(assignments, ", ");
}

void SchemaChange::enter_session(Link& link) const {
  const std::string zone = zone_for(link);
  use_database(link, ddl_.db);
  // Without autocommit, MariaDB's EXCHANGE PARTITION waits for a lock of its own.
  link.execute("SET autocommit = 1, foreign_key_checks = 1, sql_mode = ''");
  for (const auto& [name, value] : ddl_.session) {
    if (name == "timestamp" && statement_.kind == Kind::alter_table) {  // It may fill a new column.
      link.execute("SET " + assignment(name, value));
    } else if (is_settable(name)) {
      set_if_possible(link,
                      assignment(name, name == "time_zone" ? zone : setting_for(link.server(), name, value)));
    }
  }
}

void SchemaChange::leave_session(Link& link) const {
  for (const auto& [name, value] : ddl_.session) {
    if (is_settable(name))
      set_if_possible(link, fmt::format("@@session.{} = DEFAULT", mysql::quote_name(name)));
  }
  link.execute(fmt::format("{}, autocommit = 0", kRowSession));
}

std::string SchemaChange::bytes_for(Link& link, std::string_view first_rename) const {
  std::string bytes = ddl_.exact_bytes;
  ddl::Dialect dialect = dialect_;
  dialect.encoding = link.query_value("SELECT @@character_set_client").value_or("");
  if (bytes.empty() &&
      (dialect.encoding == "binary" || !changes::Charset(dialect.encoding).from_utf8(ddl_.sql, bytes))) {
    // A new name from --rename may be beyond the source's character set.
    if (dialect.encoding != "binary") link.execute("SET character_set_client = utf8mb4");
    dialect.encoding.clear();
    bytes = ddl_.sql;
  }
  bytes.resize(bytes.size() - std::min(bytes.size(), ddl_.sql.size() - sql().size()));
  if (link.server().is_mariadb() && !dialect.mariadb) bytes = with_mariadb_collations(bytes, dialect);
  if (!first_rename.empty())
    bytes.insert(ddl::classify(bytes, ddl_.db, dialect).mentions.at(0).begin, first_rename);
  return bytes;
}

void SchemaChange::run(Link& link, std::string_view first_rename) const {
  try {
    enter_session(link);
    link.execute(bytes_for(link, first_rename));
  } catch (const mysql::Error& error) {
    if (is_transient(error)) throw;
    leave_session(link);
    throw mysql::Error(error.code(), fmt::format("{}, in: {}", error.what(), quote_statement(ddl_, stream_)));
  }
  leave_session(link);
}

// A swap of two tables of one shape leaves no trace in them, so a marker is renamed in the same statement.
bool SchemaChange::permutes_tables() const {
  const auto sorted = [this](Role role) {
    const std::vector<ddl::Name> names = statement_.names(role);
    return std::set(names.begin(), names.end());
  };
  return statement_.kind == Kind::rename_table && sorted(Role::subject) == sorted(Role::new_name);
}

// Whether it may move values about and leave the definitions alone: it exchanges a partition, or gives one
// column the name that it takes from another.
bool SchemaChange::permutes_contents() const {
  if (statement_.kind != Kind::alter_table) return false;
  if (!statement_.names(Role::exchanged).empty()) return true;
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

std::string SchemaChange::fingerprint(Link& link, const std::string& task_tag) const {
  if (permutes_tables()) return digest(definition_of(link, marker(task_tag, "before")));
  const bool reads_rows = permutes_contents();
  std::string seen;
  for (const ddl::Mention& mention : statement_.mentions) {
    if (mention.role != Role::subject && mention.role != Role::new_name && mention.role != Role::exchanged)
      continue;
    seen += definition_of(link, mention.name.quoted()) + '\n';
    if (reads_rows && (mention.role == Role::exchanged || statement_.names(Role::exchanged).empty())) {
      seen += link.query("CHECKSUM TABLE " + mention.name.quoted()).at(0).at(1).value_or("") + '\n';
    }
  }
  return digest(seen);
}

void SchemaChange::run_once(Link& link, const StateStore& store, const std::string& task_tag) const {
  // The others can run again. So can one of these that leaves no trace.
  const bool is_judged_by_traces = statement_.kind == Kind::alter_table ||
                                   statement_.kind == Kind::rename_table ||
                                   (statement_.kind == Kind::create_table && !statement_.or_replace);
  const auto traces = [&] { return is_judged_by_traces ? fingerprint(link, task_tag) : ""; };
  const std::string identity =
      digest(fmt::format("{}\n{}\n{}", ddl_.db, ddl_.variable("timestamp"), ddl_.sql));
  const std::optional<std::string> intent = store.detail(link, Note::ddl, identity);
  const bool was_begun = intent.has_value();
  if (was_begun && traces() != *intent) return;
  if (!was_begun) {
    if (permutes_tables()) {
      link.execute(fmt::format("{}; CREATE TABLE {} (id INT PRIMARY KEY)", cleanup(task_tag),
                               marker(task_tag, "before")));
    }
    link.execute(store.clear(Note::ddl) + store.add(Note::ddl, identity, traces()) + "COMMIT");
  }
  try {
    run(link, permutes_tables()
                  ? fmt::format(" {} TO {}, ", marker(task_tag, "before"), marker(task_tag, "after"))
                  : "");
  } catch (const mysql::Error& error) {
    if (is_transient(error)) throw;
    if (was_begun && !is_judged_by_traces && says_already_done(error)) return;
    link.execute(store.clear(Note::ddl) + "COMMIT");
    throw;
  }
}

std::string SchemaChange::cleanup(const std::string& task_tag) const {
  if (!permutes_tables()) return "";
  return fmt::format("DROP TABLE IF EXISTS {}, {}", marker(task_tag, "before"), marker(task_tag, "after"));
}

}  // namespace millrace::sink::my

#include "binlog/input/coverage.hpp"

#include <mariadb/mysqld_error.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "binlog/input/server.hpp"
#include "mysql/quote.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog {
namespace {

// `kind` is VARIABLES or STATUS. The result lacks the names that this server does not know.
std::map<std::string, std::string> show_global(mysql::Connection& connection, std::string_view kind,
                                               std::string_view names) {
  std::map<std::string, std::string> values;
  for (const mysql::Row& row :
       connection.query(fmt::format("SHOW GLOBAL {} WHERE variable_name IN ({})", kind, names))) {
    values[sys::to_lower(row[0].value_or(""))] = row[1].value_or("");
  }
  return values;
}

// Returns the filter's databases: those that the user can see, and those that are named without a wildcard.
std::set<std::string> wanted_databases(mysql::Connection& connection, const source::Filter& filter) {
  std::set<std::string> names;
  for (const mysql::Row& row : connection.query("SHOW DATABASES")) names.insert(row[0].value_or(""));
  for (const std::string& glob : filter.include()) {
    if (const auto example = source::Filter::example_of(glob); example.is_db_literal) {
      names.insert(example.name.db);
    }
  }
  std::erase_if(names, [&](const std::string& db) { return !filter.accepts_some_of(db); });
  return names;
}

bool is_replica(mysql::Connection& connection) {
  const mysql::ServerVersion& server = connection.server();
  try {
    const std::vector<mysql::Row> channels = connection.query(server.is_mariadb() ? "SHOW ALL SLAVES STATUS"
                                                              : server.number >= 80022 ? "SHOW REPLICA STATUS"
                                                                                       : "SHOW SLAVE STATUS");
    const std::size_t log_file = server.is_mariadb() ? 7 : 5;  // The column with the primary's file.
    const std::size_t io_running = log_file + 5;
    // RESET REPLICA without ALL keeps the primary's address, but no place in its log.
    return std::ranges::any_of(channels, [&](const mysql::Row& channel) {
      return !channel.at(log_file).value_or("").empty() || channel.at(io_running) != "No";
    });
  } catch (const mysql::Error& error) {
    if (error.code() != ER_SPECIFIC_ACCESS_DENIED_ERROR) throw;
  }
  // Without MariaDB's SLAVE MONITOR privilege, only a running replica can be detected.
  const std::string running = show_global(connection, "STATUS", "'slaves_running'")["slaves_running"];
  if (sys::to_number<unsigned>(running).value_or(0) > 0) return true;
  // A stopped replica may run again between two of our checks, so any sign of one calls for the privilege.
  if (server.is_mariadb() && connection.query_value("SELECT @@gtid_slave_pos") != "") {
    sys::fail(
        "the source has applied changes as a replica without log_slave_updates, and does not show this user "
        "whether it still is one; grant it SLAVE MONITOR ON *.*");
  }
  return false;
}

}  // namespace

void require_logged_databases(mysql::Connection& connection, const source::Filter& filter) {
  const mysql::Row status = log_status(connection);
  const std::string only = status.at(2).value_or("");
  const std::string list = only.empty() ? status.at(3).value_or("") : only;
  if (list.empty()) return;
  for (const std::string& db : wanted_databases(connection, filter)) {
    const bool is_listed = ("," + list + ",").find("," + db + ",") != std::string::npos;
    if (is_listed != only.empty()) continue;
    sys::fail(
        "the source's {} keeps the changes to {} out of its binlog; change that and take a new snapshot, or "
        "add --exclude {}",
        only.empty() ? "binlog-ignore-db" : "binlog-do-db", db, sys::shell_quote(db + ".*"));
  }
}

bool require_logged_replication(mysql::Connection& connection) {
  auto settings =
      show_global(connection, "VARIABLES", "'log_slave_updates', 'log_replica_updates', 'wsrep_on'");
  if (settings["log_slave_updates"] == "ON" || settings["log_replica_updates"] == "ON") return false;
  if (settings["wsrep_on"] == "ON") {
    sys::fail(
        "the source is a Galera node without log_slave_updates, so its binlog lacks the other nodes' "
        "changes; restart it with --log-slave-updates, and take a new snapshot");
  }
  if (is_replica(connection)) {
    sys::fail(
        "the source is a replica without log_slave_updates, so its binlog lacks what it replicates; read "
        "from its primary, or restart it with --log-slave-updates and take a new snapshot. If it has become "
        "the primary, run RESET REPLICA ALL there");
  }
  return true;
}

void log_emptied_tables(mysql::Connection& connection, const mysql::Url& url, const source::Filter& filter,
                        const mysql::Position& start) {
  if (log_status(connection).at(0) == start.point.file) return;  // A restart begins a new file.
  const auto seconds = [](const std::string& text) { return sys::to_number<std::int64_t>(text).value_or(0); };
  const std::int64_t uptime = seconds(show_global(connection, "STATUS", "'uptime'")["uptime"]);
  const std::int64_t now = seconds(connection.query_value("SELECT UNIX_TIMESTAMP()").value_or(""));
  if (start.file_created > now - uptime + 1) return;

  mysql::Connection session(url);  // Listing many tables may exceed the timeout of `connection`.
  session.execute("SET lock_wait_timeout = 1");
  for (const std::string& db : wanted_databases(session, filter)) {
    for (const mysql::Row& row : session.query(
             "SELECT table_name FROM information_schema.tables WHERE engine = 'MEMORY' AND table_schema = " +
             mysql::quote_text(db))) {
      if (!filter.accepts(db, *row[0])) continue;
      try {
        session.execute(fmt::format("SELECT 1 FROM {} LIMIT 0", mysql::quote_name(db, *row[0])));
      } catch (const mysql::Error& error) {
        if (error.is_connection_lost()) throw;  // Another session has opened a table that is locked or gone.
      }
    }
  }
}

}  // namespace millrace::binlog

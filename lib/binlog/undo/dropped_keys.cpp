#include "binlog/undo/dropped_keys.hpp"

#include <algorithm>

#include "binlog/events/query_event.hpp"
#include "binlog/input/dump_connection.hpp"
#include "binlog/schema/describe.hpp"
#include "ddl/statement.hpp"
#include "source/stop.hpp"

namespace millrace::binlog {
namespace {

// DROP CONSTRAINT does not say whether it names a foreign key or a check.
std::optional<ddl::Name> table_that_may_lose_key(const QueryEvent& query,
                                                 const mysql::ServerVersion& server) {
  if (!ddl::may_name(query.text(), "DROP")) return std::nullopt;
  const LoggedStatement logged = query.statement(server);
  ddl::Dialect dialect = schema::dialect_of(server);
  dialect.set_sql_mode(std::to_string(logged.sql_mode));
  const ddl::Statement statement = ddl::classify(logged.record.sql, logged.record.db, dialect);
  if (statement.kind != ddl::StatementKind::alter_table) return std::nullopt;
  const std::vector<ddl::Token> tokens = ddl::tokenize(logged.record.sql, dialect);
  const auto drops_key = [](const ddl::Token& verb, const ddl::Token& object) {
    return verb.is("DROP") && object.is_any("FOREIGN CONSTRAINT");
  };
  if (std::ranges::adjacent_find(tokens, drops_key) == tokens.end()) return std::nullopt;
  return statement.subjects().at(0);
}

}  // namespace

void refuse_dropped_foreign_key(const Event& event, const mysql::ServerVersion& server,
                                const source::Filter& filter) {
  if (event.type != EventType::query && event.type != EventType::compressed_query) return;
  const auto table = table_that_may_lose_key(QueryEvent(event), server);
  if (!table || !filter.accepts(*table)) return;
  sys::fail(
      "{0} has lost a constraint after the range, and the log does not hold the rows that may have cascaded "
      "by it; restore those from a backup, and undo the rest with --exclude {0}",
      table->text());
}

void refuse_dropped_foreign_keys(const mysql::Url& url, const mysql::LogPoint& since,
                                 const source::Filter& filter) {
  mysql::Connection connection = DumpConnection::connect(url);
  const mysql::ServerVersion server = connection.server();
  const std::uint64_t offset =
      since.offset <= DumpConnection::kLastOffset ? since.offset : mysql::kFirstOffset;
  DumpConnection dump(std::move(connection), {since.file, offset}, DumpConnection::AtEnd::stop);
  for (std::optional<Event> event; !source::stop_requested() && (event = dump.next());)
    refuse_dropped_foreign_key(*event, server, filter);
}

}  // namespace millrace::binlog

#include "sink/targets/mysql/schema/definitions.hpp"

#include "ddl/catalog.hpp"
#include "ddl/token_cursor.hpp"
#include "mysql/quote.hpp"

namespace millrace::sink::my {

std::optional<std::string> show_create(WatchedConnection& connection, const ddl::Name& name) try {
  std::string definition =
      connection.query("SHOW CREATE TABLE " + ddl::qualified(name)).at(0).at(1).value_or("");
  if (const std::size_t at = definition.find(" AUTO_INCREMENT=", definition.find("\n)"));
      at != std::string::npos)
    definition.erase(at, definition.find(' ', at + 1) - at);
  return definition;
} catch (const mysql::Error& error) {
  if (!is_missing_table(error)) throw;
  return std::nullopt;
}

ddl::Table parse_definition(std::string_view printed, const ddl::Name& name,
                            const mysql::ServerVersion& server) {
  ddl::Table table = ddl::parse_table(printed, {name.db, ddl::Dialect::of_server(server.text).plain()});
  table.name = name;
  return table;
}

std::shared_ptr<const ddl::Table> read_definition(WatchedConnection& connection, const ddl::Name& name) {
  const auto printed = show_create(connection, name);
  return printed ? std::make_shared<const ddl::Table>(parse_definition(*printed, name, connection.server()))
                 : nullptr;
}

std::optional<std::string> database_collation(WatchedConnection& connection, const std::string& db) {
  return connection.query_value(
      "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name = " +
      mysql::quote_text(db));
}

bool has_rows(WatchedConnection& connection, const ddl::Name& name) {
  return connection.query_value("SELECT 1 FROM " + ddl::qualified(name) + " LIMIT 1").has_value();
}

ddl::Name unquote_table(std::string_view quoted) {
  return ddl::TokenCursor(quoted, {}).qualified_name("").name;
}

}  // namespace millrace::sink::my

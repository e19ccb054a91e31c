#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "binlog/schema/schema_provider.hpp"
#include "ddl/catalog.hpp"
#include "source/filter.hpp"

namespace millrace::binlog::schema {

bool is_connection_lost(const sys::Error& error);

// What a running source can tell about its schema. Each call uses connections of its own, since hours may
// pass between two.
class LiveSchemaReader {
 public:
  struct ServerSettings {
    ddl::Dialect dialect;
    bool has_full_metadata = false;
    mysql::Position oldest;  // The start of the oldest binlog, without its GTIDs.
  };

  using Wanted = std::function<bool(const ddl::Name&)>;
  using OnStatement = std::function<void(const LoggedStatement&, const mysql::Position& after)>;

  explicit LiveSchemaReader(mysql::Url url) : url_(std::move(url)) {}

  std::string address() const;
  const ServerSettings& settings();

  // Whether the log still holds every transaction after this position, whose own file is gone.
  bool continues(const mysql::Position& position);

  // Calls back with each statement between two positions. Throws if the log no longer has them.
  void scan(const mysql::Position& from, const mysql::Position& until, const OnStatement& on_statement) const;

  // The wanted tables and databases as they were at `position`. A table that DDL has touched since then is
  // in doubt.
  ddl::Catalog schema_at(const mysql::Position& position, const Wanted& wanted);

  // The same at a position of its own choosing, which it returns: one at which none is in doubt for that.
  mysql::Position schema_now(const Wanted& wanted, ddl::Catalog& catalog);

  // Null if it cannot be read.
  std::shared_ptr<const ddl::Table> table_now(const ddl::Name& name);

  // The table's CREATE TABLE with its exact labels and defaults, unless DDL has touched it since `position`.
  std::optional<std::string> definition_at(const mysql::Position& position, const ddl::Name& name);

  // The engine that a table got from a CREATE TABLE that names none and ends at `position`. The log does
  // not tell, so it is the one that the table has now, or the server's default if that may have changed.
  std::string engine_at(const mysql::Position& position, const ddl::Name& name);

 private:
  bool is_replaced_after(const mysql::Position& position, const ddl::Name& name);
  void read_definitions(const Wanted& wanted, ddl::Catalog& catalog);
  mysql::Position end() const;

  mysql::Url url_;
  std::optional<ServerSettings> settings_;
  std::optional<mysql::Position> oldest_header_;

  // The last statement that may have given each name another engine, in a stretch that was read ahead.
  std::map<ddl::Name, mysql::Position> replacements_;
  std::optional<std::pair<mysql::Position, mysql::Position>> searched_;
};

}  // namespace millrace::binlog::schema

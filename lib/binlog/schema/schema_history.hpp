#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ddl/catalog.hpp"
#include "mysql/position.hpp"

// What is stored of a schema's past, and its text. The format is described in binlog-fetch(1).
namespace millrace::binlog::schema {

struct SchemaEntry {
  enum class Kind : std::uint8_t { database, table, doubt, gone };

  Kind kind = Kind::gone;
  ddl::Name name;
  std::string text;  // A database's collation or character set, a table's definition, or the cause of doubt.
};

// The state of a table or database, or of all of them, as facts.
SchemaEntry entry_for(const ddl::Name& name, const ddl::Catalog& catalog);
std::vector<SchemaEntry> all_entries(const ddl::Catalog& catalog);

// What holds from a position on. One without facts only shows that the reader passed through that file.
struct SchemaVersion {
  mysql::Position position;
  std::vector<SchemaEntry> entries;
};

struct HistoryOrigin {
  std::string filter;        // Which tables were looked for.
  bool is_complete = false;  // All of those that existed were found.
  std::string address;       // Of the server, since two of them may have the same server_id.
  std::string schema_file;   // The fingerprint of a --schema file that has been taken in.
};

// One unbroken stretch of a source's log: the whole schema at its start, and then each change.
struct SchemaHistory {
  HistoryOrigin origin;
  std::vector<SchemaVersion> versions;
  mysql::Position reach;  // No change up to here is missing.

  const mysql::Position& start() const { return versions.front().position; }

  // Whether `position` lies in the same log, at or after the start. It may lie past the reach.
  bool leads_to(const mysql::Position& position) const;

  // Adds to `catalog` the schema as of `position`.
  void restore(const mysql::Position& position, const ddl::Dialect& dialect, ddl::Catalog& catalog) const;

  // Merges the versions that lie before `point` into one. Returns whether that changed anything.
  bool merge_before(const mysql::LogPoint& point);
};

std::string encode(const SchemaHistory& history);
std::string encode(const SchemaVersion& version);

struct DecodedHistory {
  SchemaHistory history;
  std::size_t whole_size = 0;  // Anything after that is a version whose writing was cut short.
};

// Throws, naming `path`, if the text is damaged or of a later format.
DecodedHistory decode(std::string_view text, const std::string& path);

}  // namespace millrace::binlog::schema

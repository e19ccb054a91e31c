#pragma once

#include <map>
#include <optional>
#include <string>

#include "ddl/catalog.hpp"

namespace millrace::binlog::schema {

// The definitions that a user gives with --schema: a script such as mysqldump --no-data writes.
class SchemaFile {
 public:
  // Reads the file, which may be compressed.
  explicit SchemaFile(std::string path);

  const std::string& path() const { return path_; }
  const std::string& fingerprint() const { return fingerprint_; }

  // Its tables, as this server would have made them. Those for which it names no database are held back.
  // Throws unless it defines a table.
  ddl::Catalog interpret(const ddl::Dialect& dialect);

  // Takes `name` for the table that was held back under its last part, and returns that on the first call.
  // Throws if a table of another database has been taken for it.
  std::optional<ddl::Catalog::Entry> claim(const ddl::Name& name);

 private:
  struct UnplacedTable {
    ddl::Catalog::Entry entry;
    std::string db;
  };

  std::string path_;
  std::string text_;
  std::string fingerprint_;
  std::map<std::string, UnplacedTable> unplaced_;
};

}  // namespace millrace::binlog::schema

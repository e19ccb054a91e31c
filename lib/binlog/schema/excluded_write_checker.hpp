#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "binlog/grants.hpp"
#include "binlog/schema/write_set.hpp"
#include "ddl/catalog.hpp"
#include "mysql/url.hpp"
#include "source/filter.hpp"

namespace millrace::binlog::schema {

// Stops the stream where a write to a table outside the filter changes one inside it, and the log does not
// hold those rows. It asks a live source only once it has to, and then only once.
class ExcludedWriteChecker {
 public:
  ExcludedWriteChecker(const source::Filter& filter, const std::optional<mysql::Url>& source)
      : filter_(filter), source_(source) {}

  // Learns from any statement, also from one before the stream's start.
  void note(const ddl::Statement& statement, std::string_view sql, const ddl::Context& context);

  // `catalog` holds the tables as they were before the statement.
  void check_statement(std::string_view sql, const ddl::Context& context, const ddl::Catalog& catalog);

  // For a table outside the filter that is written to: it may be a MERGE table.
  void check_table(const ddl::Name& name, const ddl::Catalog& catalog, const ddl::Dialect& dialect);

 private:
  bool accepts(const ddl::Name& name) const { return filter_.accepts(name.db, name.name); }
  void require_known_effects(const ddl::Name& table) const;
  void read_indirect_writes(const ddl::Dialect& dialect);
  void read_merge_tables(const ddl::Dialect& dialect);

  source::Filter filter_;
  std::optional<mysql::Url> source_;
  IndirectWrites indirect_;
  std::set<ddl::Name> created_;   // Without a source: the tables whose triggers are all in the files.
  std::optional<Grants> grants_;  // Set once the source's triggers, views and routines have been read.
  mysql::ServerVersion server_;
  std::optional<bool> takes_myisam_;  // Only then can a MERGE table matter. None after DDL.

  // The source's MERGE tables, with their members.
  std::optional<std::map<ddl::Name, std::vector<ddl::Name>>> merge_tables_;
};

}  // namespace millrace::binlog::schema

#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "sink/target.hpp"
#include "sink/targets/relational/migration.hpp"
#include "sink/targets/relational/table_registry.hpp"

namespace millrace::sink::rel {

// Keeps a task's tables in the shape of the source's. Its work is part of the open transaction. Only what
// can be repeated after a crash, and has more tables than a transaction may lock, is committed in parts.
class Schema {
 public:
  Schema(Database& database, TableRegistry& registry, const MappingOptions& mappings)
      : database_(database), registry_(registry), mappings_(mappings) {}

  // The other tables are the user's, even if the task once filled them.
  void limit_to(Target::TableTest is_replicated) { is_replicated_ = std::move(is_replicated); }

  // In a copy, indexes wait for finish_copy().
  void follow(const changes::Ddl& statement, const changes::Start& stream, bool is_copying);
  void undo_copy();
  void finish_copy();

  // The layout for the rows of a table. One that no DDL has created is created here.
  std::shared_ptr<const TableLayout> layout_for(const changes::DescribedTable& described,
                                                const changes::Start& stream);

 private:
  enum class Arrival { created, copied, first_seen };

  void apply(const ddl::TableChange& change, const SessionSettings& session, bool is_copying);
  void create(std::shared_ptr<const ddl::Table> table, TableProvenance provenance, Arrival arrival);
  void alter(const TableLayout& before, const ddl::TableChange& change, const SessionSettings& session);
  void apply_all(const std::vector<ddl::TableChange>& changes, const SessionSettings& session,
                 bool is_copying);
  void refuse_unchecked_rename(const std::vector<ddl::TableChange>& changes,
                               const std::vector<ddl::Token>& tokens);
  void commit_if_full(std::size_t& tables);
  void check_adopted(const TableLayout& layout);
  void refuse_unlogged_rows(const ddl::Statement& statement, const std::vector<ddl::Token>& tokens);
  bool must_hash(const ddl::Table& table, const TableLayout* moving);
  void check_names(const ddl::Table& table) const;
  void check_columns(const TableLayout& layout);
  void require_only_own_rows(const TableLayout& table);
  bool exists(const ddl::Name& stored_name) { return !database_.columns_of(stored_name).empty(); }

  Database& database_;
  TableRegistry& registry_;
  const MappingOptions& mappings_;
  Target::TableTest is_replicated_;
};

}  // namespace millrace::sink::rel

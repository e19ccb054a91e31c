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
  void follow(const changes::Ddl& record, const changes::Start& stream, bool is_copying);
  void undo_copy();
  void finish_copy();

  // The layout for the rows of a table. One that no DDL has created is created here.
  std::shared_ptr<const TableLayout> layout_for(const changes::DescribedTable& described,
                                                const changes::Start& stream);

 private:
  enum class Arrival { created, copied, first_seen };

  void change_database(const changes::SchemaChange& change, std::size_t* tables);
  void change_table(const changes::SchemaChange& change, bool is_copying);
  void create(std::shared_ptr<const changes::TableDefinition> table, TableProvenance provenance,
              Arrival arrival);
  void drop(const TableLayout& table);
  void alter(const TableLayout& before, changes::SchemaChange change);
  void check_alteration(const TableLayout& table, const changes::SchemaChange& change) const;
  void update_children(const changes::SchemaChange& parent);
  void bind_again(const View& view, const changes::ObjectName& table);
  void commit_if_full(std::size_t& tables);
  void check_adopted(const TableLayout& layout);
  void refuse_foreign_table(const changes::ObjectName& name);
  bool must_hash(const changes::TableDefinition& table, const TableLayout* moving);
  void check_names(const changes::TableDefinition& table) const;
  void check_columns(const TableLayout& layout);
  void require_only_own_rows(const TableLayout& table);
  bool exists(const changes::ObjectName& stored_name) { return !database_.columns_of(stored_name).empty(); }

  Database& database_;
  TableRegistry& registry_;
  const MappingOptions& mappings_;
  Target::TableTest is_replicated_;
};

}  // namespace millrace::sink::rel

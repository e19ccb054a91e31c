#pragma once

#include <map>
#include <optional>
#include <set>

#include "ddl/statement.hpp"
#include "sink/target.hpp"
#include "sink/targets/mysql/rows/table_binding.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

namespace millrace::sink::my {

struct ForeignKey {
  changes::TableName child;
  changes::TableName parent;
  std::string parent_column;  // A key of several columns has an entry for each.
  bool cascades = false;      // Or sets null.
  std::string on_delete = {};

  bool operator==(const ForeignKey&) const = default;
};

// Throws if the stream carries a child but not the parent whose changes cascade into it.
std::map<changes::TableName, ForeignKeyInfo> relate_tables(const std::vector<ForeignKey>& keys,
                                                           const Target::TableTest& is_replicated);

// Where the rows for a table come from.
struct RowOrigin {
  bool is_other_flavor = false;
  bool is_copy = false;  // They were read with a query, so their virtual columns are right too.
};

// Nothing if the target has no such table. Throws if it has one that cannot follow the source.
std::optional<TargetTable> read_target_table(WatchedConnection& connection, const changes::TableName& name,
                                             RowOrigin origin);

// Throws if read_target_table() could see no trigger for lack of the privilege.
void require_trigger_privilege(WatchedConnection& connection);

// What is known of the target's tables, each read when it is first needed.
class TableCache {
 public:
  void begin_stream(const changes::Start& stream, Target::TableTest is_replicated);

  // The result lasts until one of the calls below. A copy has no use for foreign keys.
  const TableBinding& bind(WatchedConnection& connection, const changes::DescribedTable& table,
                           bool is_copying);

  // Throws like relate_tables().
  void check_foreign_keys(WatchedConnection& connection);

  void forget_tables();
  void forget_after(const ddl::Statement& statement, std::string_view sql);

 private:
  void check_cascades(WatchedConnection& connection, const changes::Table& table,
                      const TargetTable& target_table) const;

  ddl::Dialect source_;
  bool is_mirror_ = true;  // The stream has enough kinds of change for cascades to matter.
  Target::TableTest is_replicated_;

  // By child. Reading them all opens every table, so after DDL only those of `stale_` are read again.
  std::optional<std::map<changes::TableName, std::vector<ForeignKey>>> keys_;
  std::set<changes::TableName> stale_;
  std::optional<std::map<changes::TableName, ForeignKeyInfo>> foreign_key_info_;

  std::map<std::uint64_t, TableBinding> bindings_;  // By the serial number of a description.
};

}  // namespace millrace::sink::my

#pragma once

#include <map>
#include <optional>
#include <set>

#include "ddl/statement.hpp"
#include "sink/target.hpp"
#include "sink/targets/mysql/rows/foreign_key_graph.hpp"
#include "sink/targets/mysql/rows/table_binding.hpp"
#include "sink/targets/mysql/session/watched_connection.hpp"

namespace millrace::sink::my {

// Says where the rows for a MySQL target's table come from. That decides which generated columns the target
// might compute differently, and so must be checked after each write.
struct RowOrigin {
  bool is_other_flavor = false;  // One server is MySQL and the other is MariaDB.
  bool is_copy = false;  // The rows were read with a query, so even their virtual columns are reliable.
  bool is_undo = false;  // The rows are those of an undo stream, for which the table may have triggers.
};

// Reads a table's description from the target. Returns nothing if the table does not exist, and throws if it
// cannot take replicated rows, as a view or a table with a trigger cannot.
std::optional<TargetTable> read_target_table(WatchedConnection& connection, const changes::TableName& name,
                                             RowOrigin origin);

// Reads the foreign keys of `child`, or of all tables if it is null.
std::vector<ForeignKeyColumn> read_foreign_keys(WatchedConnection& connection,
                                                const changes::TableName* child);

// Finds the TableBinding for each table of the stream. It reads the target's tables and foreign keys when
// they are first needed, and caches them so that later rows need no query.
class TableCache {
 public:
  void begin_stream(const changes::Start& stream, Target::TableTest is_replicated);

  // The result is valid until forget_tables() or forget_after(). Foreign keys are ignored if `is_copying`.
  // `destination` names the target's table that takes the rows.
  const TableBinding& bind(WatchedConnection& connection, const changes::DescribedTable& table,
                           const changes::TableName& destination, bool is_copying);

  // Brings the foreign keys up to date. Throws if the stream carries a child table, but not a parent whose
  // changes cascade into it.
  void check_foreign_keys(WatchedConnection& connection);

  void forget_tables();
  // Also forgets the foreign keys of this table.
  void forget_definition(const changes::TableName& table);
  void forget_after(const ddl::Statement& statement, std::string_view sql);

 private:
  void check_definition(WatchedConnection& connection, const changes::DescribedTable& table,
                        const TargetTable& target_table, const ForeignKeyInfo& foreign_keys,
                        bool checks_cascades) const;

  changes::Start stream_;
  bool is_mirror_ = true;  // The stream has enough kinds of change for cascades to matter.
  Target::TableTest is_replicated_;

  // Reading all foreign keys opens every table, so after DDL only those of the `stale_` tables are read
  // again.
  std::optional<ForeignKeyGraph> graph_;
  std::set<changes::TableName> stale_;

  // By the serial number of the stream's description, and by whether the rows are those of a copy.
  std::map<std::pair<std::uint64_t, bool>, TableBinding> bindings_;

  // The target's table that was read last, and the serial number of the description that it was read for.
  std::optional<TargetTable> last_read_;
  std::uint64_t last_read_serial_ = 0;
};

}  // namespace millrace::sink::my

#pragma once

#include <map>
#include <optional>
#include <set>

#include "ddl/statement.hpp"
#include "sink/target.hpp"
#include "sink/targets/mysql/binding.hpp"
#include "sink/targets/mysql/link.hpp"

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
std::map<changes::TableName, Kinship> relate_tables(const std::vector<ForeignKey>& keys,
                                                    const Target::TableTest& is_replicated);

// Where the rows for a table come from.
struct Origin {
  bool is_other_flavor = false;
  bool is_copy = false;  // They were read with a query, so their virtual columns are right too.
};

// Nothing if the target has no such table. Throws if it has one that cannot follow the source.
std::optional<Shape> read_shape(Link& link, const changes::TableName& name, Origin origin);

// Throws if read_shape() could see no trigger for lack of the privilege.
void require_sight_of_triggers(Link& link);

// What is known of the target's tables, each read when it is first needed.
class Catalog {
 public:
  void begin_stream(const changes::Start& stream, Target::TableTest is_replicated);

  // The result lasts until one of the calls below. A copy has no use for foreign keys.
  const Binding& bind(Link& link, const changes::DescribedTable& table, bool is_copying);

  // Throws like relate_tables().
  void check_foreign_keys(Link& link);

  void forget_tables();
  void forget_after(const ddl::Statement& statement, std::string_view sql);

 private:
  void check_cascades(Link& link, const changes::Table& table, const Shape& shape) const;

  ddl::Dialect source_;
  bool is_mirror_ = true;  // The stream has enough kinds of change for cascades to matter.
  Target::TableTest is_replicated_;

  // By child. Reading them all opens every table, so after DDL only those of `stale_` are read again.
  std::optional<std::map<changes::TableName, std::vector<ForeignKey>>> keys_;
  std::set<changes::TableName> stale_;
  std::optional<std::map<changes::TableName, Kinship>> kinships_;

  std::map<std::uint64_t, Binding> bindings_;  // By the serial number of a description.
};

}  // namespace millrace::sink::my

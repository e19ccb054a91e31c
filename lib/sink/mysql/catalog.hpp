#pragma once

#include <map>
#include <optional>

#include "sink/mysql/binding.hpp"
#include "sink/mysql/link.hpp"
#include "sink/target.hpp"

namespace millrace::sink::my {

struct ForeignKey {
  changes::TableName child;
  changes::TableName parent;
  std::string parent_column;  // A key of several columns has an entry for each.
  bool cascades = false;      // Or sets null.
};

// Throws if the stream carries a child but not the parent whose changes cascade into it.
std::map<changes::TableName, Kinship> relate_tables(const std::vector<ForeignKey>& keys,
                                                    const Target::TableTest& is_replicated);

// Nothing if the target has no such table. Throws if it has one that cannot follow the source.
std::optional<Shape> read_shape(Link& link, const changes::TableName& name);

// What is known of the target's tables, each read when it is first needed.
class Catalog {
 public:
  void begin_stream(Target::TableTest is_replicated);

  // The result lasts until one of the calls below. A copy has no use for foreign keys.
  const Binding& bind(Link& link, const changes::DescribedTable& table, bool is_copying);

  // Throws like relate_tables().
  void check_foreign_keys(Link& link);

  void forget_tables();
  void forget_after(const changes::Ddl& statement);

 private:
  Target::TableTest is_replicated_;
  std::optional<std::map<changes::TableName, Kinship>> kinships_;

  std::map<std::uint64_t, Binding> bindings_;  // By the serial number of a description.
};

}  // namespace millrace::sink::my

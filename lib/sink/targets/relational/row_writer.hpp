#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "sink/target.hpp"
#include "sink/targets/merge.hpp"
#include "sink/targets/relational/cascades.hpp"
#include "sink/targets/relational/keyless.hpp"
#include "sink/targets/relational/schema.hpp"

namespace millrace::sink::rel {

// Applies the changes of a batch: as one set for each table where the order cannot matter, else one by one.
class RowWriter {
 public:
  RowWriter(Database& database, Registry& registry, Schema& schema, const Mappings& mappings)
      : database_(database),
        registry_(registry),
        schema_(schema),
        mappings_(mappings),
        mapper_(database.traits(), mappings) {}

  void write(const Batch& batch, const changes::Start& stream);

 private:
  struct Waiting {
    MergeSet merged;
    std::vector<Row> appended{};
    KeylessSet keyless{};  // What came after `appended`.
  };

  const Binding& bind(const changes::DescribedTable& table, const changes::Start& stream);
  void forget_if_stale();
  Cascades& cascades();
  bool prepare_keyless(const Layout& table);
  void settle_keyless(const Layout& table, KeylessSet& changes);
  void add(const Binding& binding, const changes::Record& record);
  void settle(const Layout& table);
  void settle_all();
  void apply_or_reject(const Binding& binding, const changes::Record& record, const Batch& batch);
  void apply(const Layout& table, const changes::Record& change);
  void append_row_condition(Sql& sql, const Layout& table, Row before) const;
  Row complete(const Layout& table, Row before, const Columns& needed);
  Row resolve_diffs(const Layout& table, const changes::Record& change);

  Database& database_;
  Registry& registry_;
  Schema& schema_;
  const Mappings& mappings_;
  ValueMapper mapper_;
  std::uint64_t generation_ = 0;
  std::unordered_map<std::uint64_t, Binding> bindings_;  // By the serial of the description.
  std::uint64_t cascade_generation_ = 0;
  std::optional<Cascades> cascades_;
  std::map<const Layout*, bool> keyless_;  // What prepare_keyless() has returned.
  std::map<const Layout*, Waiting> waiting_;
  RowStore store_;
};

}  // namespace millrace::sink::rel

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sink/targets/relational/mapping_options.hpp"
#include "sink/targets/relational/table_registry.hpp"

namespace millrace::sink::rel {

// Whether a collation holds two texts equal, if that can be told without its tables.
std::optional<bool> collates_equal(std::string_view a, std::string_view b, const changes::Encoding& encoding);

// Carries out ON DELETE and ON UPDATE as the source's engine did, without a trace in the binlog. The target
// has no foreign keys: they could not be switched off for one change, and would not follow the source's
// collations. Valid until the registry's cascade_generation() changes.
class CascadeEmulator {
 public:
  // `flush` writes the changes to a table that are still waiting.
  CascadeEmulator(Database& database, const TableRegistry& registry, const MappingOptions& mappings,
                  std::function<void(const TableLayout&)> flush);

  // Whether a change may reach other rows. Throws Rejected if there is no telling.
  bool may_cascade(const TableLayout& table, const changes::Record& change);

  // The columns whose old values follow() needs.
  Columns referenced(const TableLayout& table);

  // Calls `change_parent`, and then changes the children. `after` is empty for a delete.
  void follow(const TableLayout& table, Row before, Row after, const std::function<void()>& change_parent);

  // Whether the parent of this row is gone, and would have taken the row along.
  bool has_lost_parent(const TableLayout& child, Row row);

  // To be told of every row that is written, and of parents that change with the checks off.
  void note(const TableLayout& table, const changes::Record& change);

 private:
  using Reference = std::vector<std::string>;

  struct ForeignKeyLink {
    const changes::ForeignKey* key;
    const TableLayout* parent;
    const TableLayout* child;
    Columns parent_columns;
    Columns child_columns;
    bool is_collated = false;  // So a child may spell its parent's key in another way.

    // The references that no parent matches byte for byte, once they have been looked for.
    std::optional<std::set<Reference>> loose{};
    std::set<Reference> unchecked{};
  };

  std::span<ForeignKeyLink> links_from(const TableLayout& parent);
  static ForeignKeyLink link_of(const TableLayout& parent, const TableLayout& child,
                                const changes::ForeignKey& key);
  void refuse_unknown_children(const TableLayout& table, const changes::Record& change) const;
  void find_loose_references(const TableLayout& parent);
  bool has_row(const TableLayout& table, const Columns& columns, const Reference& reference);
  std::vector<Reference> spellings(const ForeignKeyLink& link, Row parent);
  void spread(const TableLayout& table, Row before, Row after);
  void change_children(const ForeignKeyLink& link, Row old_values, Row new_values);

  Database& database_;
  std::function<void(const TableLayout&)> flush_;
  const TableRegistry& registry_;
  const MappingOptions& mappings_;
  std::map<const TableLayout*, std::vector<ForeignKeyLink>>
      links_;  // By parent, from the first time that it needs them.
  std::multimap<const TableLayout*, ForeignKeyLink*> collated_by_child_;
};

}  // namespace millrace::sink::rel

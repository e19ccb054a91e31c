#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sink/targets/relational/database.hpp"
#include "sink/targets/relational/mapping_options.hpp"

namespace millrace::sink::rel {

// Turns the values of the stream into those that a target stores. Throws Rejected for one that it cannot
// hold.
class ValueMapper {
 public:
  ValueMapper(const DatabaseTraits& traits, const MappingOptions& mappings)
      : traits_(traits), mappings_(mappings) {}

  // New text goes into `store`. `labels` are those of an ENUM or SET.
  Value map(const Value& value, const FieldLayout& field, const std::vector<std::string>& labels,
            RowStore& store) const;

 private:
  Value map_text(const Value& value, const FieldLayout& field, RowStore& store) const;
  Value map_ordinal(const Value& value, const FieldLayout& field, const std::vector<std::string>& labels,
                    RowStore& store) const;
  MappingOptions::Choice choose(MappingOptions::Choice MappingOptions::* what, const FieldLayout& field,
                                std::string_view thing) const;

  const DatabaseTraits& traits_;
  const MappingOptions& mappings_;
};

// Joins a table as the stream describes it to its layout.
class TableBinding {
 public:
  TableBinding(const changes::Table& described, std::shared_ptr<const TableLayout> layout);

  // How the layout fails to hold the table, or nothing.
  static std::string mismatch(const changes::Table& described, const TableLayout& layout);

  const TableLayout& layout() const { return *layout_; }

  // The change with stored values in the layout's order, and with the defaults that an insert leaves out.
  changes::Record adapt(const changes::Record& change, const ValueMapper& mapper, RowStore& store) const;

 private:
  Row adapt(const changes::Record& change, bool is_after, const ValueMapper& mapper, RowStore& store) const;
  Value default_for(const FieldLayout& field, RowStore& store) const;

  std::shared_ptr<const TableLayout> layout_;
  std::vector<std::optional<std::size_t>> sources_;  // For each field, its column in the stream.
  bool is_same_order_;
};

}  // namespace millrace::sink::rel

#pragma once

#include <cstdint>
#include <vector>

#include "sink/targets/relational/database.hpp"

// Tables without a key, whose rows are told apart only by all of their values.
namespace millrace::sink::rel {

// Collects the changes to one such table, and counts equal rows. PostgreSQL steps over every row that the
// open transaction has deleted, so deleting equal rows one at a time would take quadratic time.
class KeylessChanges {
 public:
  struct Removal {
    Row row;
    std::uint64_t count;
  };

  // To be applied in this order. The table has drifted if it lacks any row of `removed`.
  struct Net {
    std::vector<Removal> removed;
    std::vector<Row> inserted;
  };

  // The images must be whole, and last as long as the result of take().
  void add(const changes::Record& change);
  bool empty() const { return steps_.empty(); }

  // Leaves the set empty.
  Net take();

 private:
  struct Step {
    Row row;
    bool is_inserted;
  };

  std::vector<Step> steps_;
};

// Creates the index by which append_image_condition() finds a row, unless it exists.
void index_images(Database& database, const TableLayout& table);

// A WHERE that picks any `count` of the rows that equal `image`.
void append_image_condition(Sql& sql, const Database& database, const TableLayout& table, Row image,
                            std::uint64_t count);

}  // namespace millrace::sink::rel

#pragma once

#include <cstdint>
#include <vector>

#include "sink/targets/relational/database.hpp"

// Support for tables without a key, in which a row is identified by all of its values.
namespace millrace::sink::rel {

// KeylessChanges collects the changes to one such table, and counts equal rows so that one statement can
// delete them all. PostgreSQL steps over every row that the open transaction has deleted, so deleting equal
// rows one at a time would take quadratic time.
class KeylessChanges {
 public:
  // Stands for the deletion of `count` rows that equal `row`.
  struct Removal {
    Row row;
    std::uint64_t count;
  };

  // The combined effect of the changes: first delete `removed`, then insert `inserted`. The table has drifted
  // if it lacks a row of `removed`.
  struct NetEffect {
    std::vector<Removal> removed;
    std::vector<Row> inserted;
  };

  // The change must have all columns, and its values must stay valid while the result of take() is used.
  void add(const changes::Record& change);
  bool empty() const { return steps_.empty(); }

  // Returns the combined effect and starts afresh.
  NetEffect take();

 private:
  // The insertion or deletion of one row. An update makes two steps.
  struct Step {
    Row row;
    bool is_inserted;
  };

  std::vector<Step> steps_;
};

// Creates the index by which append_image_condition() finds a row, unless it exists.
void index_images(Database& database, const TableLayout& table);

// Appends a WHERE clause that selects any `count` of the rows that equal `image`.
void append_image_condition(Sql& sql, const Database& database, const TableLayout& table, Row image,
                            std::uint64_t count);

}  // namespace millrace::sink::rel

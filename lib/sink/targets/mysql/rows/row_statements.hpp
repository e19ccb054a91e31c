#pragma once

#include <span>
#include <string>

#include "sink/targets/mysql/rows/literal_writer.hpp"

// The text of the statements that change rows.
namespace millrace::sink::my {

// One change, exactly as the source made it. An update or a delete touches one row at most.
void append_statement(std::string& sql, LiteralWriter& literals, const BoundChange& change);

// Deletes so many rows of a table without a key that all have these values.
std::string erase_equal_rows(LiteralWriter& literals, const TableBinding& table, changes::Row row,
                             std::uint64_t count);

// Whether the source stored it only because it was not in strict mode, or may have.
bool needs_lenient_mode(const BoundChange& change);

// A query that gives a row if the table's `checked` columns have come out as in all of these rows, which have
// their keys.
std::string generated_check(LiteralWriter& literals, const TableBinding& table,
                            std::span<const changes::Row> rows);

// The same for the row that a change leaves, or nothing.
std::string generated_check(LiteralWriter& literals, const BoundChange& change);

// A statement for many rows is a head, an entry for each row with a separator between them, and a tail.
struct MultiRowStatement {
  enum class Verb { insert, overwrite, erase };

  MultiRowStatement(Verb verb, const TableBinding& table);
  void append_entry(std::string& sql, LiteralWriter& literals, changes::Row row) const;

  Verb verb;
  const TableBinding& table;
  std::string head;
  std::string_view separator = ",";
  std::string tail;
};

}  // namespace millrace::sink::my

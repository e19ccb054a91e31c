#include "sink/targets/mysql/rows/keyless_changes.hpp"

#include <algorithm>
#include <chrono>

#include "mysql/quote.hpp"
#include "sink/target.hpp"
#include "sink/targets/mysql/rows/row_statements.hpp"
#include "sys/text/text.hpp"
#include "sys/time/clock.hpp"

namespace millrace::sink::my {
namespace {

using changes::Row;

// Roughly the time that the two scans of erase_together() take for each row of the table.
constexpr auto kScanTimePerRow = std::chrono::microseconds(2);
constexpr std::size_t kFewestTogether = 8;
constexpr std::size_t kMostBetweenClocks = 256;
constexpr std::size_t kLongestList = 16 << 20;

std::int64_t estimate_rows(WatchedConnection& connection, const TableBinding& table) {
  const mysql::Row plan = connection.query("EXPLAIN FORMAT=TRADITIONAL SELECT 1 FROM " + table.quoted).at(0);
  return sys::to_number<std::int64_t>(plan.at(connection.server().is_mariadb() ? 8 : 9).value_or(""))
      .value_or(0);
}

}  // namespace

bool KeylessChanges::suits(const TableBinding& table) {
  const auto has_known_bytes = [](const BoundColumn& field) {
    const changes::Type type = field.column.type;
    if (!field.is_written || type == changes::Type::json) return true;
    if (type == changes::Type::enum_ || type == changes::Type::set) return field.has_same_labels;
    return field.column.charset == field.target_charset && !field.is_two_digit_year;
  };
  return table.key.empty() && !table.has_other_columns &&
         std::ranges::all_of(table.fields, has_known_bytes) &&
         std::ranges::any_of(table.fields, &BoundColumn::is_written);
}

// A row is encoded as "LENGTH:BYTES" for each value, with "-" for NULL.
KeylessChanges::DistinctRow& KeylessChanges::distinct_row(Row row, LiteralWriter& literals) {
  std::string bytes;
  std::string value;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (!table_.fields[i].is_written) continue;
    if (row[i].is_null()) {
      bytes += '-';
      continue;
    }
    value.clear();
    literals.append_bytes(value, table_.fields[i], row[i]);
    sys::append_number(bytes, value.size());
    bytes.append(":").append(value);
  }
  if (const auto found = by_bytes_.find(bytes); found != by_bytes_.end()) return *found->second;
  DistinctRow& content = contents_.emplace_back(DistinctRow{std::move(bytes), row});
  return *(by_bytes_[content.bytes] = &content);
}

// Returns the SQL expression with which the server computes the same encoding.
std::string KeylessChanges::row_bytes() const {
  std::vector<std::string> parts;
  for (const BoundColumn& field : table_.fields) {
    if (field.is_written)
      parts.push_back(fmt::format("IFNULL(CONCAT(LENGTH({0}),':',{0}),'-')", stored_bytes(field)));
  }
  return "CONCAT(" + sys::join(parts, ",") + ")";
}

std::string KeylessChanges::condition_for(DistinctRows contents) const {
  std::string sql = row_bytes() + " IN (";
  for (const DistinctRow* content : contents)
    mysql::append_string(sql += sql.back() == '(' ? "_binary" : ",_binary", content->bytes);
  return sql + ')';
}

void KeylessChanges::add(const changes::Record& change, LiteralWriter& literals) {
  if (!change.before.empty()) {
    DistinctRow& content = distinct_row(change.before, literals);
    content.inserts > 0 ? --content.inserts : ++content.deletes;
  }
  if (!change.after.empty()) ++distinct_row(change.after, literals).inserts;
}

std::vector<Row> KeylessChanges::erase(WatchedConnection& connection, StatementBatch& statements,
                                       LiteralWriter& literals, SessionMode mode) {
  std::vector<DistinctRow*> deletes;
  for (DistinctRow& content : contents_) {
    if (content.deletes > 0) deletes.push_back(&content);
  }
  const std::size_t max_size = std::min(statements.max_size() / 2, kLongestList);
  for (DistinctRows rest = erase_while_cheap(deletes, connection, statements, literals, mode);
       !rest.empty();) {
    std::size_t count = 0;
    constexpr std::size_t kQuoting = 10;
    for (std::size_t size = 0; count < rest.size() && size < max_size; ++count)
      size += 2 * rest[count]->bytes.size() + kQuoting;
    erase_together(rest.first(count), connection, statements, literals, mode);
    rest = rest.subspan(count);
  }
  std::vector<Row> inserts;
  for (const DistinctRow& content : contents_) inserts.insert(inserts.end(), content.inserts, content.row);
  return inserts;
}

// A single delete is cheap if an index helps or the row is near the table's start, which we cannot know in
// advance. So rows are deleted one by one until that has taken as long as a scan would. Returns the rest.
KeylessChanges::DistinctRows KeylessChanges::erase_while_cheap(DistinctRows contents,
                                                               WatchedConnection& connection,
                                                               StatementBatch& statements,
                                                               LiteralWriter& literals,
                                                               SessionMode mode) const {
  const bool are_few = contents.size() < kFewestTogether;
  if (!are_few) statements.send();
  const sys::Time deadline = sys::now() + kScanTimePerRow * (are_few ? 0 : estimate_rows(connection, table_));
  for (std::size_t group = 1; !contents.empty(); group = std::min(2 * group, kMostBetweenClocks)) {
    if (contents.size() >= kFewestTogether && sys::now() >= deadline) break;
    const DistinctRows next = contents.first(std::min(group, contents.size()));
    for (const DistinctRow* content : next) erase_singly(*content, statements, literals, mode);
    if (!are_few) statements.send();
    contents = contents.subspan(next.size());
  }
  return contents;
}

void KeylessChanges::erase_singly(const DistinctRow& content, StatementBatch& statements,
                                  LiteralWriter& literals, SessionMode mode) const {
  statements.add(erase_equal_rows(literals, table_, content.row, content.deletes), mode,
                 {ExpectedResult::Of::rows, content.deletes});
}

// One statement cannot delete only some copies of each row, so it deletes all, and the surplus is reinserted.
void KeylessChanges::erase_together(DistinctRows contents, WatchedConnection& connection,
                                    StatementBatch& statements, LiteralWriter& literals,
                                    SessionMode mode) const {
  statements.send();
  std::unordered_map<const DistinctRow*, std::uint64_t> found;
  // MariaDB would turn a long list into a subquery, which it cannot index if the rows are wide.
  connection.query_each(
      fmt::format(
          "/*M!100318 SET STATEMENT in_predicate_conversion_threshold = 0 FOR */ SELECT {} FROM {} WHERE {}",
          row_bytes(), table_.quoted, condition_for(contents)),
      [&](mysql::RowView row) {
        if (const auto known = by_bytes_.find(row[0].value_or("")); known != by_bytes_.end())
          ++found[known->second];
      });
  const auto has_surplus = [&](const DistinctRow* content) { return found[content] > content->deletes; };
  // The text of a MySQL JSON value hides the types inside it, so a reinserted row could differ.
  const bool keeps_surplus =
      static_cast<std::size_t>(std::ranges::count_if(contents, has_surplus)) < kFewestTogether ||
      std::ranges::any_of(table_.fields, &BoundColumn::is_native_json);
  std::vector<DistinctRow*> listed;
  std::uint64_t rows = 0;
  for (DistinctRow* content : contents) {
    if (found[content] < content->deletes) throw Rejected("the target lacks a row");
    if (keeps_surplus && has_surplus(content)) {
      erase_singly(*content, statements, literals, mode);
      continue;
    }
    listed.push_back(content);
    rows += found[content];
    content->inserts += found[content] - content->deletes;
  }
  if (listed.empty()) return;
  mode.is_strict = false;  // CONCAT may overflow on an unrelated row, which must only warn.
  statements.add(fmt::format("DELETE FROM {} WHERE {}", table_.quoted, condition_for(listed)), mode,
                 {ExpectedResult::Of::rows, rows});
}

}  // namespace millrace::sink::my

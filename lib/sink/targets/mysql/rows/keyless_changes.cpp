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

// About what the two readings of erase_together() take for each row of the table.
constexpr auto kReadingTime = std::chrono::microseconds(2);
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
    return field.column.charset == field.target_charset && !field.hides_century;
  };
  return table.key.empty() && !table.has_other_columns &&
         std::ranges::all_of(table.fields, has_known_bytes) &&
         std::ranges::any_of(table.fields, &BoundColumn::is_written);
}

// Each value stands after its length and a colon, and NULL is a dash.
KeylessChanges::Content& KeylessChanges::content_of(Row row, LiteralWriter& literals) {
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
  Content& content = contents_.emplace_back(Content{std::move(bytes), row});
  return *(by_bytes_[content.bytes] = &content);
}

// The same, as the server computes it.
std::string KeylessChanges::row_bytes() const {
  std::vector<std::string> parts;
  for (const BoundColumn& field : table_.fields) {
    if (field.is_written)
      parts.push_back(fmt::format("IFNULL(CONCAT(LENGTH({0}),':',{0}),'-')", stored_bytes(field)));
  }
  return "CONCAT(" + sys::join(parts, ",") + ")";
}

std::string KeylessChanges::condition_for(Contents contents) const {
  std::string sql = row_bytes() + " IN (";
  for (const Content* content : contents)
    mysql::append_string(sql += sql.back() == '(' ? "_binary" : ",_binary", content->bytes);
  return sql + ')';
}

void KeylessChanges::add(const changes::Record& change, LiteralWriter& literals) {
  if (!change.before.empty()) {
    Content& content = content_of(change.before, literals);
    content.coming > 0 ? --content.coming : ++content.going;
  }
  if (!change.after.empty()) ++content_of(change.after, literals).coming;
}

std::vector<Row> KeylessChanges::erase(WatchedConnection& connection, StatementBatch& script,
                                       LiteralWriter& literals, SessionMode mode) {
  std::vector<Content*> going;
  for (Content& content : contents_) {
    if (content.going > 0) going.push_back(&content);
  }
  const std::size_t room = std::min(script.room() / 2, kLongestList);
  for (Contents rest = erase_while_cheap(going, connection, script, literals, mode); !rest.empty();) {
    std::size_t count = 0;
    constexpr std::size_t kQuoting = 10;
    for (std::size_t size = 0; count < rest.size() && size < room; ++count)
      size += 2 * rest[count]->bytes.size() + kQuoting;
    erase_together(rest.first(count), connection, script, literals, mode);
    rest = rest.subspan(count);
  }
  std::vector<Row> coming;
  for (const Content& content : contents_) coming.insert(coming.end(), content.coming, content.row);
  return coming;
}

// An index, or a place near the table's start, makes a row cheap to find. Neither can be known in advance, so
// rows go one by one until that has taken as long as reading the table would. Returns the rest.
KeylessChanges::Contents KeylessChanges::erase_while_cheap(Contents contents, WatchedConnection& connection,
                                                           StatementBatch& script, LiteralWriter& literals,
                                                           SessionMode mode) const {
  const bool are_few = contents.size() < kFewestTogether;
  if (!are_few) script.send();
  const sys::Time deadline = sys::now() + kReadingTime * (are_few ? 0 : estimate_rows(connection, table_));
  for (std::size_t group = 1; !contents.empty(); group = std::min(2 * group, kMostBetweenClocks)) {
    if (contents.size() >= kFewestTogether && sys::now() >= deadline) break;
    const Contents next = contents.first(std::min(group, contents.size()));
    for (const Content* content : next) erase_singly(*content, script, literals, mode);
    if (!are_few) script.send();
    contents = contents.subspan(next.size());
  }
  return contents;
}

void KeylessChanges::erase_singly(const Content& content, StatementBatch& script, LiteralWriter& literals,
                                  SessionMode mode) const {
  script.add(erase_equal_rows(literals, table_, content.row, content.going), mode,
             {ExpectedResult::Of::rows, content.going});
}

// One statement cannot delete just some of several equal rows, so all of them go, and the others come again.
void KeylessChanges::erase_together(Contents contents, WatchedConnection& connection, StatementBatch& script,
                                    LiteralWriter& literals, SessionMode mode) const {
  script.send();
  std::unordered_map<const Content*, std::uint64_t> found;
  // MariaDB would turn a long list into a subquery, which it cannot index if the rows are wide.
  connection.query_each(
      fmt::format(
          "/*M!100318 SET STATEMENT in_predicate_conversion_threshold = 0 FOR */ SELECT {} FROM {} WHERE {}",
          row_bytes(), table_.quoted, condition_for(contents)),
      [&](mysql::RowView row) {
        if (const auto known = by_bytes_.find(row[0].value_or("")); known != by_bytes_.end())
          ++found[known->second];
      });
  const auto has_twins = [&](const Content* content) { return found[content] > content->going; };
  // The text of MySQL's JSON does not show the types inside it, so such a row could come back changed.
  const bool keeps_twins =
      static_cast<std::size_t>(std::ranges::count_if(contents, has_twins)) < kFewestTogether ||
      std::ranges::any_of(table_.fields, &BoundColumn::is_native_json);
  std::vector<Content*> listed;
  std::uint64_t rows = 0;
  for (Content* content : contents) {
    if (found[content] < content->going) throw Rejected("the target lacks a row");
    if (keeps_twins && has_twins(content)) {
      erase_singly(*content, script, literals, mode);
      continue;
    }
    listed.push_back(content);
    rows += found[content];
    content->coming += found[content] - content->going;
  }
  if (listed.empty()) return;
  mode.is_strict = false;  // Another row may be too long for CONCAT, which is then only a warning.
  script.add(fmt::format("DELETE FROM {} WHERE {}", table_.quoted, condition_for(listed)), mode,
             {ExpectedResult::Of::rows, rows});
}

}  // namespace millrace::sink::my

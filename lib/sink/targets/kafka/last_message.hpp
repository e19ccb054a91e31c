#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "changes/record.hpp"
#include "sink/targets/kafka/messages.hpp"

// The rules that keep the last message of each key equal to the source's row. No I/O.
namespace millrace::sink::kafka {

inline constexpr std::string_view kCopyAgain = "copy to other topics in a new task";

// Throws, with the ways on. `remedy` is one besides --changes-only.
[[noreturn]] void refuse_stale_rows(std::string_view cause, std::string_view remedy);

// Refuses the tables and changes for which that cannot hold.
class RowCheck {
 public:
  // Gives the key of a message that was sent for a table, or an empty string.
  using SentKey = std::function<std::string(const changes::TableName&)>;

  RowCheck(const Topics& topics, SentKey sent_key) : topics_(topics), sent_key_(std::move(sent_key)) {}

  // For a `table` record or a row.
  void check(const changes::Record& record, const changes::Start& stream);

 private:
  void check_table(const changes::Table& table, const changes::Start& stream);

  const Topics& topics_;
  SentKey sent_key_;
  std::map<changes::TableName, std::uint64_t> checked_;  // The serial of each table's latest description.
  std::uint64_t latest_ = 0;
  std::map<std::string, changes::TableName> tables_by_topic_;
};

// What a statement does to rows that have been sent. An empty `table` stands for all of a database.
struct StatementEffect {
  std::vector<changes::TableName> emptied;
  std::vector<changes::TableName> displaced;  // Rows move or go, and the log does not say which.
  std::vector<changes::TableName> altered;    // Ask changes_key().
};

// Throws for a statement that makes a cascade.
StatementEffect effect_of(const changes::Ddl& statement, const changes::Start& stream);

// Whether an ALTER TABLE may give its rows other keys. `key` is that of a message, or empty if none is left.
bool changes_key(const changes::Ddl& statement, const changes::Start& stream, std::string_view key);

// The table whose row a message holds, in either format. Nothing for a delete or any other text.
std::optional<changes::TableName> table_of_row(std::string_view message);

// The delete of the row that a message holds, in the same format.
std::string delete_of(std::string_view message);

}  // namespace millrace::sink::kafka

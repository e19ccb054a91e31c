#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "changes/record.hpp"
#include "sink/targets/relational/table_layout.hpp"

namespace millrace::sink::rel {

using changes::Row;
using changes::Value;

// Owns rows and the text of their values, none of which ever moves.
class RowStore {
 public:
  RowStore() = default;
  RowStore(RowStore&&) = default;
  RowStore& operator=(RowStore&&) = default;

  Value keep(Value::Kind kind, std::string text) { return {kind, texts_.emplace_back(std::move(text))}; }
  Row add(std::vector<Value> values) { return rows_.emplace_back(values_.emplace_back(std::move(values))); }
  const std::vector<Row>& rows() const { return rows_; }

 private:
  std::deque<std::string> texts_;
  std::deque<std::vector<Value>> values_;
  std::vector<Row> rows_;
};

// The value of a placeholder.
struct Parameter {
  Value value;
  changes::Type type = changes::Type::text;
};
using Parameters = std::vector<Parameter>;

inline Parameter text_parameter(std::string_view text) { return {{Value::Kind::text, text}}; }

// A statement under construction.
struct Sql {
  std::string text;
  Parameters parameters{};

  void add(Parameter parameter) {
    parameters.push_back(parameter);
    text.append("$").append(std::to_string(parameters.size()));
  }
};

struct StoredColumn {
  std::string name;
  std::string sql_type;
};

// A view that the user has made.
struct View {
  std::string name;
  std::string statement;  // Binds it to the tables that then have the names it used. Empty if none can.
};

// One connection to SQLite or PostgreSQL. A statement throws Transient if it may work later, and Rejected if
// the database will not take its data. Placeholders are $1, $2 and so on, and first appear in that order.
class Database {
 public:
  virtual ~Database() = default;
  virtual const DatabaseTraits& traits() const = 0;

  // Creates and locks nothing. Returns false if the database does not exist yet.
  virtual bool connect_to_read() = 0;

  // Gives up an earlier connection. Throws if another process still has the task after a few seconds.
  virtual void connect_and_lock(const std::string& task) = 0;

  virtual void begin() = 0;
  virtual bool is_in_transaction() const = 0;

  // For statements that are not worth keeping prepared.
  virtual void run(const std::string& statements) = 0;

  // Returns the number of rows that it changed.
  virtual std::uint64_t execute(const Sql& sql) = 0;
  virtual RowStore query(const Sql& sql) = 0;

  // Passes on a result of any size in pieces, between which other tables may be written.
  virtual void scan(const std::string& select, const std::function<void(std::span<const Row>)>& take) = 0;

  // None if there is no such table.
  virtual std::vector<StoredColumn> columns_of(const changes::ObjectName& table) = 0;

  // Of a table that the user created: the names of the columns of each unique key, and what about the table
  // would make its rows differ from the source's, if anything.
  virtual std::vector<std::vector<std::string>> unique_keys(const TableLayout& table) = 0;
  virtual std::string incompatibility_of(const TableLayout& table) = 0;

  virtual bool may_index(const TableLayout& /*table*/) { return true; }

  // The views that would stay with the table, and not with its name, if it were renamed.
  virtual std::vector<View> views_bound_to(const TableLayout& /*table*/) { return {}; }

  // How many tables and indexes one transaction may lock.
  virtual std::size_t max_locks() const { return SIZE_MAX; }

  virtual void create_namespace(const std::string& /*db*/) {}
  virtual void rename_table(const TableLayout& from, const TableLayout& to) = 0;
  virtual void truncate(const TableLayout& table) = 0;
  virtual void add_column(const TableLayout& table, const FieldLayout& field, const Value& filler) = 0;
  virtual void drop_index(const TableLayout& table, const std::string& name) = 0;

  // The hidden column that tells equal rows apart.
  virtual std::string row_id(const TableLayout& table) const = 0;

  // Whole rows; for delete_rows(), rows that hold the key. The last two return how many they found.
  virtual void insert_rows(const TableLayout& table, std::span<const Row> rows) = 0;
  virtual std::uint64_t update_rows(const TableLayout& table, std::span<const Row> rows) = 0;
  virtual std::uint64_t delete_rows(const TableLayout& table, std::span<const Row> rows) = 0;
};

// The statements on single rows, which both databases spell alike. The last two go by the key.
Sql insert_statement(const TableLayout& table, Row row);
Sql update_statement(const TableLayout& table, Row row);
Sql delete_statement(const TableLayout& table, Row row);

// SET and WHERE. Absent values are left out.
void append_assignments(Sql& sql, const TableLayout& table, const Columns& columns, Row row);
void append_conditions(Sql& sql, const TableLayout& table, const Columns& columns, Row row);

// The column as an operand of =.
std::string comparable(const FieldLayout& field);

// Whether rows of the table are ever looked up by other text than its key.
bool is_searched_beyond_key(const TableLayout& table);

// From rows of a key's name and a column's, in which those of one key follow each other.
std::vector<std::vector<std::string>> grouped_columns(const RowStore& found);

bool has_rows(Database& database, const std::string& quoted_table);

// From rows of a name and a type.
std::vector<StoredColumn> stored_columns(const RowStore& found);

std::uint64_t lock_number(const std::string& task);

inline constexpr std::string_view kKeyIsTaken =
    "the target already has a row with that key, so it has drifted from the source";

}  // namespace millrace::sink::rel

#include "sink/targets/sqlite/sqlite_target.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "sink/targets/lock_wait.hpp"
#include "sink/targets/relational/relational_target.hpp"
#include "sink/targets/sqlite/column_definitions.hpp"
#include "sink/targets/sqlite/connection.hpp"
#include "sys/io/fd.hpp"
#include "sys/io/files.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::sqlite {
namespace {

using changes::Type;
using rel::Columns;
using rel::Row;
using rel::RowStore;
using rel::Sql;
using rel::TableLayout;

constexpr std::size_t kScanBytes = 1 << 20;
constexpr off_t kFirstTaskByte = off_t{1} << 62;  // Far beyond the bytes that SQLite locks.

// A double keeps this many decimal digits exactly.
constexpr std::uint32_t kDigitsOfDouble = 15;

// A column without a type stores each value unchanged. INTEGER would round numbers beyond 63 bits, and REAL
// would drop the sign of a zero.
std::string column_type(const changes::ColumnDefinition& column) {
  const Type type = column.value_type();
  if (rel::exceeds_int64(column) || type == Type::float_ || type == Type::double_) return "";
  if (type == Type::decimal && column.length <= kDigitsOfDouble)
    return column.scale == 0 ? "INTEGER" : "REAL";
  if (is_whole_number(type)) return "INTEGER";
  return holds_bytes(type) ? "BLOB" : "TEXT";
}

std::optional<rel::ValueForm> value_form(const changes::ColumnDefinition& column, std::string_view sql_type) {
  const bool is_decimal = column.value_type() == Type::decimal;
  if (sql_type != column_type(column) && !(is_decimal && sql_type == "TEXT")) return std::nullopt;
  return sql_type == "REAL" ? rel::ValueForm::real_decimal : rel::ValueForm::plain;
}

constexpr rel::DatabaseTraits kTraits{
    .product = "SQLite",
    .dialect = rel::SqlDialect::sqlite,
    .holds_any_value = true,
    .alters_in_place = false,
    .max_index_entry_bytes = UINT16_MAX,
    .max_columns = 2000,
    .column_type = column_type,
    .value_form = value_form,
    .allows_name =
        [](rel::NameKind kind, std::string_view name) {
          return kind != rel::NameKind::database || !sys::to_lower(name).starts_with("sqlite_");
        },
    .quote_table = [](const changes::TableName& name) { return rel::quote(name.text()); },
    .identity = [](const changes::TableName& name) { return sys::to_lower(name.text()); },
};

// SqliteDatabase implements rel::Database for one SQLite file, in which the table shop.orders is named
// "shop.orders".
class SqliteDatabase : public rel::Database {
 public:
  explicit SqliteDatabase(std::string path) : path_(std::move(path)) {}

  const rel::DatabaseTraits& traits() const override { return kTraits; }

  bool connect_to_read() override {
    if (!sys::exists(path_)) return false;
    connection_.emplace(path_);
    return true;
  }

  void connect_and_lock(const std::string& task) override {
    connection_.reset();
    if (!lock_) lock_ = sys::open_file(path_, O_RDWR | O_CREAT);
    await_task_lock(task, [&] { return try_lock(rel::lock_number(task)); });
    connection_.emplace(path_);
    // WAL mode lets others read while we write. The switch to it ignores the busy timeout, so it is retried.
    if (!sys::keep_trying(kLockTimeout, [this] { return try_run("PRAGMA journal_mode = WAL"); }))
      run("PRAGMA journal_mode = WAL");
    run("PRAGMA synchronous = FULL; PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 16384;"
        "PRAGMA journal_size_limit = 134217728; PRAGMA secure_delete = FAST");
  }

  void begin() override { run("BEGIN IMMEDIATE"); }
  bool is_in_transaction() const override { return connection_->is_in_transaction(); }
  void run(const std::string& statements) override { connection_->run(statements); }
  std::uint64_t execute(const Sql& sql) override { return connection_->execute(bound(sql)); }

  RowStore query(const Sql& sql) override {
    RowStore rows;
    for (sqlite3_stmt* statement = bound(sql); connection_->fetch(statement, rows);) continue;
    return rows;
  }

  void scan(const std::string& select, const std::function<void(std::span<const Row>)>& take) override {
    const Connection::Statement statement = connection_->prepare(select);
    RowStore rows;
    std::size_t bytes = 0;
    while (const auto size = connection_->fetch(statement.get(), rows)) {
      if ((bytes += *size) < kScanBytes) continue;
      take(std::exchange(rows, {}).rows());
      bytes = 0;
    }
    if (bytes > 0) take(rows.rows());
  }

  void for_each_result(const std::string& select, const std::function<void(Row)>& take) override {
    connection_->for_each(connection_->prepare(select).get(), take);
  }

  bool is_locked(const std::string& task) override {
    if (!lock_) lock_ = sys::open_file(path_, O_RDONLY);
    struct flock range = task_byte(rel::lock_number(task));
    if (::fcntl(lock_.get(), F_OFD_GETLK, &range) != 0) sys::fail_errno("test the lock of {}", path_);
    return range.l_type != F_UNLCK;
  }

  std::vector<std::string> index_names(const TableLayout& table) override {
    const std::string name = table.stored_name.text();
    return rel::first_values(query({"SELECT name FROM pragma_index_list($1)", {rel::text_parameter(name)}}));
  }

  std::vector<rel::StoredColumn> columns_of(const changes::TableName& table) override {
    const std::string name = table.text();
    const RowStore found = query(
        {"SELECT name, upper(type), hidden > 1 FROM pragma_table_xinfo($1)", {rel::text_parameter(name)}});
    return rel::stored_columns(found);
  }

  std::vector<std::vector<std::string>> unique_keys(const TableLayout& table) override {
    const std::string name = table.stored_name.text();
    return rel::grouped_columns(
        query({"SELECT '', name FROM pragma_table_info($1) WHERE pk UNION ALL"
               " SELECT l.name, i.name FROM pragma_index_list($1) l, pragma_index_info(l.name) i"
               " WHERE l.\"unique\" AND NOT l.partial",
               {rel::text_parameter(name)}}));
  }

  rel::UserSql user_sql_of(const changes::TableName& table) override {
    const std::string name = table.text();
    const auto stored_sql = [&](const std::string& condition) {
      return rel::first_values(
          query({"SELECT sql FROM sqlite_master WHERE tbl_name = $1 COLLATE NOCASE AND " + condition,
                 {rel::text_parameter(name)}}));
    };
    const std::vector<std::string> creation = stored_sql("type = 'table'");
    return {column_definitions(creation.empty() ? "" : creation[0]),
            stored_sql("type IN ('index', 'trigger') AND sql IS NOT NULL AND name NOT GLOB 'millrace_*'")};
  }

  std::string incompatibility_of(const TableLayout& table) override {
    const std::string name = table.stored_name.text();
    const RowStore found =
        query({"SELECT sql FROM sqlite_master WHERE name = $1 COLLATE NOCASE AND type = 'table'"
               " AND rootpage > 0",
               {rel::text_parameter(name)}});
    if (found.rows().empty()) return "is a view or a virtual table";
    const auto says = [&](std::string_view word) {
      return changes::may_name(found.rows()[0][0].text(), word);
    };
    if (says("conflict") && (says("replace") || says("ignore"))) return "has an ON CONFLICT clause";
    if (says("collate") && (says("nocase") || says("rtrim")) && rel::is_searched_beyond_key(table))
      return "has a collation that takes different texts for equal";
    const RowStore key =
        query({"SELECT name FROM pragma_table_info($1) WHERE pk", {rel::text_parameter(name)}});
    for (const rel::FieldLayout& field : table.fields) {
      const bool is_key = key.rows().size() == 1 && key.rows()[0][0].text() == field.name;
      if (is_key && field.sql_type == "INTEGER" && field.source->nullable && table.key.empty())
        return fmt::format("turns a NULL in its key {} into a number", field.quoted);
    }
    return "";
  }

  // The table takes a temporary name first, since the two names may differ only in letter case. The pragma
  // keeps SQLite from rewriting the views that use the old name.
  void rename_table(const TableLayout& from, const TableLayout& to) override {
    run(fmt::format(
        "PRAGMA legacy_alter_table = ON; ALTER TABLE {0} RENAME TO {1}; ALTER TABLE {1} RENAME TO {2};"
        "PRAGMA legacy_alter_table = OFF",
        from.quoted, "millrace_moving", to.quoted));
  }

  void truncate(const TableLayout& table) override { run("DELETE FROM " + table.quoted); }

  void add_column(const TableLayout& table, const rel::FieldLayout& field,
                  const rel::Value& filler) override {
    run(fmt::format("ALTER TABLE {} ADD COLUMN {} {}", table.quoted, field.quoted, field.sql_type));
    if (!filler.is_null())
      execute(
          {fmt::format("UPDATE {} SET {} = $1", table.quoted, field.quoted), {{filler, field.bound_type()}}});
  }

  void drop_index(const TableLayout& /*table*/, const std::string& name) override {
    run("DROP INDEX IF EXISTS " + name);
  }

  std::string row_id(const TableLayout& table) const override {
    for (const char* name : {"_rowid_", "rowid", "oid"}) {
      if (!table.source->find_column(name)) return name;
    }
    sys::fail("{} has no key, and its columns hide all three names of SQLite's rowid", table.text());
  }

  void insert_rows(const TableLayout& table, std::span<const Row> rows) override {
    for_each_row(rel::insert_statement(table, rows[0]).text, table, table.all, rows);
  }

  std::uint64_t update_rows(const TableLayout& table, std::span<const Row> rows) override {
    Columns columns = table.non_key_columns();
    columns.insert(columns.end(), table.key.begin(), table.key.end());
    return for_each_row(rel::update_statement(table, rows[0]).text, table, columns, rows);
  }

  std::uint64_t delete_rows(const TableLayout& table, std::span<const Row> rows) override {
    return for_each_row(rel::delete_statement(table, rows[0]).text, table, table.key, rows);
  }

 private:
  // The task's lock is on one byte of the database file. It ends with the process, and holds under any name
  // of the file.
  static struct flock task_byte(std::uint64_t number) {
    struct flock range{};
    range.l_type = F_WRLCK;
    range.l_start = kFirstTaskByte + static_cast<off_t>(number >> 3);
    range.l_len = 1;
    return range;
  }

  bool try_lock(std::uint64_t number) {
    struct flock range = task_byte(number);
    if (::fcntl(lock_.get(), F_OFD_SETLK, &range) == 0) return true;
    if (errno != EAGAIN && errno != EACCES) sys::fail_errno("lock {}", path_);
    return false;
  }

  bool try_run(const std::string& statement) {
    try {
      run(statement);
      return true;
    } catch (const Transient&) {
      return false;
    }
  }

  sqlite3_stmt* bound(const Sql& sql) {
    sqlite3_stmt* statement = connection_->cached(sql.text);
    for (std::size_t i = 0; i < sql.parameters.size(); ++i)
      connection_->bind(statement, i + 1, sql.parameters[i]);
    return statement;
  }

  std::uint64_t for_each_row(const std::string& sql, const TableLayout& table, const Columns& placeholders,
                             std::span<const Row> rows) {
    sqlite3_stmt* statement = connection_->cached(sql);
    std::uint64_t changed = 0;
    for (const Row row : rows) {
      for (std::size_t i = 0; i < placeholders.size(); ++i) {
        connection_->bind(statement, i + 1,
                          {row[placeholders[i]], table.fields[placeholders[i]].bound_type()});
      }
      changed += connection_->execute(statement);
    }
    return changed;
  }

  std::string path_;
  // Closing any descriptor of the file drops SQLite's locks, so this member is destroyed after the
  // connection.
  sys::UniqueFd lock_;
  std::optional<Connection> connection_;
};

}  // namespace
}  // namespace millrace::sink::sqlite

namespace millrace::sink {

std::unique_ptr<rel::Database> make_sqlite_database(const std::string& address) {
  const std::string path = address.substr(address.find(':') + 1);
  if (path.empty() || (path.starts_with("//") && !path.starts_with("///"))) {
    sys::fail_usage("name the file right after the colon, as in sqlite:shop.db");
  }
  return std::make_unique<sqlite::SqliteDatabase>(path);
}

std::unique_ptr<Target> make_sqlite_target(const TargetArguments& arguments) {
  return rel::make_target(make_sqlite_database(arguments.address), arguments);
}

}  // namespace millrace::sink

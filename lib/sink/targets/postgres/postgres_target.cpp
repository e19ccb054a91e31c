#include "sink/targets/postgres/postgres_target.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>

#include "sink/targets/lock_wait.hpp"
#include "sink/targets/postgres/column_types.hpp"
#include "sink/targets/postgres/connection.hpp"
#include "sink/targets/postgres/inspection.hpp"
#include "sink/targets/relational/relational_target.hpp"
#include "sink/targets/relational/rows/deferred_keys.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::pg {
namespace {

using rel::Columns;
using rel::Row;
using rel::RowStore;
using rel::Sql;
using rel::TableLayout;
using rel::Value;
using PlanCaching = Connection::PlanCaching;

constexpr std::size_t kMaxNameBytes = 63;
constexpr std::size_t kCopyChunk = 128 << 10;
constexpr std::size_t kScanBytes = 4 << 20;
// For fewer rows, prepared statements are faster than one bulk statement.
constexpr std::size_t kSmallestSet = 4;

// These settings make values read back in one form, whatever the server's defaults. They also make the
// planner use indexes, since freshly filled tables have no statistics. Bitmap scans are off because they
// collect every matching row even when only the first is needed.
constexpr const char* kSession =
    "SET search_path = pg_catalog; SET timezone = 'UTC'; SET datestyle = 'ISO, YMD';"
    "SET intervalstyle = postgres;"
    "SET extra_float_digits = 3; SET bytea_output = hex; SET row_security = off;"
    "SET default_transaction_isolation = 'read committed';"
    "SET enable_seqscan = off; SET enable_bitmapscan = off;"
    "SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;"
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4";

// The timeouts, each with the first major version that has it. A time limit would abort a long batch at every
// attempt, so those are lifted. A wait for a lock is cut short and retried, so that it obeys --retry-for and
// signals. The last setting ends the session of a killed row-sink, and so frees its task, even during a long
// statement.
constexpr std::pair<int, const char*> kTimeLimits[] = {
    {0, "statement_timeout = 0"},
    {17, "transaction_timeout = 0"},
    {0, "idle_in_transaction_session_timeout = 0"},
    {14, "idle_session_timeout = 0"},
    {0, "lock_timeout = '5s'"},
    {14, "client_connection_check_interval = 1000"},
};

// All sessions share one lock table, so a transaction of ours uses at most half of it.
constexpr const char* kMaxLocks =
    "SELECT current_setting('max_locks_per_transaction')::bigint * "
    "current_setting('max_connections')::bigint / 2";

Connection open_session(const ConnectionParameters& parameters) {
  Connection connection(parameters);
  std::string settings;
  for (const auto& [version, setting] : kTimeLimits) {
    if (connection.server_version() >= version * 10000) settings += fmt::format("SET {};", setting);
  }
  connection.run(settings + kSession);
  return connection;
}

// Runs each statement in a transaction of its own, in several sessions at once, and ignores failures. COMMIT
// is sent apart, so that the sessions of a killed row-sink commit nothing more.
void try_in_parallel(const ConnectionParameters& parameters, std::span<const std::string> statements,
                     std::size_t sessions) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    try {
      Connection connection = open_session(parameters);
      for (std::size_t i = next++; i < statements.size(); i = next++) {
        connection.run("BEGIN; " + statements[i]);
        connection.run("COMMIT");
      }
    } catch (const sys::Error&) {
      // The task's own session repeats the statement, and reports the error if it recurs.
    }
  };
  std::vector<std::future<void>> running;
  while (running.size() < std::min(sessions, statements.size()))
    running.push_back(std::async(std::launch::async, work));
  for (std::future<void>& session : running) session.get();
}

std::string key_index_statement(const TableLayout& table) {
  return fmt::format("CREATE UNIQUE INDEX IF NOT EXISTS {} ON {} ({})", table.key_name(), table.quoted,
                     table.list(table.key));
}

bool allows_name(rel::NameKind kind, std::string_view name) {
  constexpr std::string_view kSystemColumns[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};
  if (name.size() > kMaxNameBytes) return false;
  if (kind == rel::NameKind::database) return !name.starts_with("pg_");
  return kind == rel::NameKind::table || std::ranges::count(kSystemColumns, name) == 0;
}

std::string quote_table(const changes::TableName& name) {
  return rel::quote(name.db) + '.' + rel::quote(name.table);
}

std::string_view digest_function(std::string_view sql_type) {
  if (sql_type == "bytea") return "sha256";
  if (sql_type == "jsonb") return "jsonb_hash";
  return sql_type.ends_with("text") || sql_type == "json" || sql_type.starts_with("character varying")
             ? "hashtext"
             : "";
}

constexpr rel::DatabaseTraits kTraits{.product = "PostgreSQL",
                                      .dialect = rel::SqlDialect::postgres,
                                      .holds_any_value = false,
                                      .alters_in_place = true,
                                      .max_index_entry_bytes = 2500,
                                      .max_columns = 1600,
                                      .column_type = column_type,
                                      .value_form = value_form,
                                      .allows_name = allows_name,
                                      .quote_table = quote_table,
                                      .identity = quote_table,
                                      .digest_function = digest_function};

void append_copy_value(std::string& out, const Value& value) {
  constexpr std::string_view kSpecial = "\\\t\n\r";
  const auto is_special = [](char c) { return c == '\\' || c == '\t' || c == '\n' || c == '\r'; };
  if (value.is_null()) {
    out += "\\N";
  } else if (value.kind() == Value::Kind::bytes) {
    sys::append_hex(out.append("\\\\x"), value.text());
  } else {
    for (auto at = value.text().begin(), end = value.text().end(); at != end;) {
      const auto special = std::find_if(at, end, is_special);
      out.append(std::exchange(at, special), special);
      if (at != end) out.append(1, '\\').append(1, "\\tnr"[kSpecial.find(*at++)]);
    }
  }
}

void append_word(std::string& out, std::size_t number) {
  const char bytes[] = {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
                        static_cast<char>(number >> 8), static_cast<char>(number)};
  out.append(bytes, sizeof bytes);
}

// Encodes one column of the rows as an array in the binary format, which needs no escapes.
std::string array_of(std::span<const Row> rows, std::size_t column, std::uint32_t element_type) {
  std::string array;
  // The header: dimensions, whether NULLs may occur, element type, length and first index.
  const std::size_t header[] = {1, 1, element_type, rows.size(), 1};
  for (const std::size_t word : header) append_word(array, word);
  for (const Row row : rows) {
    append_word(array, row[column].is_null() ? UINT32_MAX : row[column].text().size());
    array += row[column].text();
  }
  return array;
}

// Appends a subquery `s` that yields these columns of the rows, and a WHERE that joins it by key to `t`.
void append_set(Sql& sql, const TableLayout& table, const Columns& columns, std::span<const Row> rows,
                RowStore& store) {
  const char* separator = "(SELECT ";
  for (const std::size_t column : columns) {
    const rel::FieldLayout& field = table.fields[column];
    const bool is_bytes = field.sql_type == "bytea";
    sql.text.append(std::exchange(separator, ", ")).append("unnest(");
    sql.add({store.keep(Value::Kind::bytes, array_of(rows, column, is_bytes ? kByteaOid : kTextOid))});
    // A cast would cut a text that is too long, where the assignment refuses it.
    const std::string type = field.sql_type.starts_with("character varying") ? "text" : field.sql_type;
    sql.text += fmt::format("::{}[])::{} AS {}", is_bytes ? "bytea" : "text", type, field.quoted);
  }
  separator = ") s WHERE ";
  for (const std::size_t column : table.key) {
    sql.text +=
        fmt::format("{0}t.{1} = s.{1}", std::exchange(separator, " AND "), table.fields[column].quoted);
  }
  for (const std::size_t column : table.digested_key)
    sql.text += fmt::format(" AND md5(t.{0}) = md5(s.{0})", table.fields[column].quoted);
}

// PostgresDatabase implements rel::Database for PostgreSQL. It loads rows with COPY, updates and deletes them
// through arrays, and holds the task with an advisory lock.
class PostgresDatabase : public rel::Database {
 public:
  explicit PostgresDatabase(ConnectionParameters settings) : settings_(std::move(settings)) {}

  const rel::DatabaseTraits& traits() const override { return kTraits; }

  bool connect_to_read() override {
    connection_.reset();
    connection_.emplace(open_session(settings_));
    return true;
  }

  void connect_and_lock(const std::string& task) override {
    constexpr std::string_view kSessionName = "pid || ' ' || backend_start";
    connect_to_read();
    // The server may not have noticed that our previous session is dead, and that session holds the lock.
    if (!last_session_.empty()) {
      query(
          {fmt::format("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {} = $1", kSessionName),
           {rel::text_parameter(last_session_)}});
    }
    last_session_ =
        value_of(fmt::format("SELECT {} FROM pg_stat_activity WHERE pid = pg_backend_pid()", kSessionName));

    max_locks_ = sys::to_number<std::size_t>(value_of(kMaxLocks)).value();
    const std::string lock = fmt::format("SELECT pg_try_advisory_lock({})", rel::lock_number(task) >> 1);
    await_task_lock(task, [&] { return value_of(lock) == "t"; });
  }

  void begin() override { run("BEGIN"); }
  bool is_in_transaction() const override { return connection_->is_in_transaction(); }

  void run(const std::string& statements) override {
    connection_->run(statements);
    // A rollback may undo a change of type too.
    if (statements.starts_with("ALTER") || statements.starts_with("CREATE T") || statements == "ROLLBACK") {
      connection_->forget_statements();
    }
  }

  std::uint64_t execute(const Sql& sql) override { return connection_->execute(sql, PlanCaching::cached); }
  RowStore query(const Sql& sql) override { return connection_->query(sql, PlanCaching::cached); }

  // The first fetch is one row, and later ones grow towards kScanBytes.
  void scan(const std::string& select, const std::function<void(std::span<const Row>)>& take) override {
    run("DECLARE scan NO SCROLL CURSOR FOR " + select);
    for (std::size_t count = 1;;) {
      const RowStore piece =
          connection_->query({fmt::format("FETCH {} FROM scan", count)}, PlanCaching::fresh);
      if (piece.rows().empty()) break;
      take(piece.rows());
      std::size_t bytes = 0;
      for (const Row row : piece.rows()) {
        for (const Value& value : row) bytes += value.text().size() + sizeof(std::string);
      }
      count = std::clamp<std::size_t>(count * kScanBytes / bytes, 1, count * 2);
    }
    run("CLOSE scan");
  }

  void for_each_result(const std::string& select, const std::function<void(Row)>& take) override {
    connection_->copy_out(select, take);
  }

  bool is_locked(const std::string& task) override {
    return value_of(fmt::format("SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database"
                                " WHERE datname = current_database() AND locktype = 'advisory' AND granted"
                                " AND (classid::bigint << 32 | objid::bigint) = {})",
                                rel::lock_number(task) >> 1)) == "t";
  }

  std::vector<std::string> index_names(const TableLayout& table) override {
    return rel::first_values(
        query({"SELECT relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = "
               "to_regclass($1)",
               {rel::text_parameter(table.quoted)}}));
  }

  std::vector<rel::StoredColumn> columns_of(const changes::TableName& table) override {
    return pg::columns_of(*this, table);
  }

  std::vector<std::vector<std::string>> unique_keys(const TableLayout& table) override {
    return pg::unique_keys(*this, table);
  }
  std::string incompatibility_of(const TableLayout& table) override {
    return pg::incompatibility_of(*this, table);
  }
  void suspend_foreign_keys(const TableLayout& table) override { pg::suspend_foreign_keys(*this, table); }
  bool may_index(const TableLayout& table) override { return pg::may_index(*this, table); }
  std::vector<rel::View> views_bound_to(const TableLayout& table) override {
    return pg::views_bound_to(*this, table);
  }
  void block_writers(const std::string& quoted_table) override {
    run("LOCK TABLE " + quoted_table + " IN EXCLUSIVE MODE");
  }
  void await_writers(const Sql& select) override {
    try {
      query({select.text + " FOR SHARE", select.parameters});
    } catch (const sys::Error&) {
      // The wait has timed out, or this user may only read. The state is then at worst one commit old.
    }
  }

  void expect_table_scans() override { run("SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on"); }

  // As text, 0 differs from -0, and json can be compared.
  std::string may_differ(const std::string& left, const std::string& right) const override {
    return fmt::format("ROW({})::text <> ROW({})::text", left, right);
  }

  std::size_t max_locks() const override { return max_locks_; }

  // CREATE SCHEMA IF NOT EXISTS needs the right to create even if the schema exists, hence the query. It also
  // fails if another task creates the schema at the same moment, hence the lock.
  void create_namespace(const std::string& db) override {
    if (!query({"SELECT 1 FROM pg_namespace WHERE nspname = $1", {rel::text_parameter(db)}}).rows().empty())
      return;
    run(fmt::format("SELECT pg_advisory_xact_lock({})", rel::lock_number("") >> 1));
    run("CREATE SCHEMA IF NOT EXISTS " + rel::quote(db));
  }

  // The table takes a temporary name first, since the new schema may have a table with its old name.
  void rename_table(const TableLayout& from, const TableLayout& to) override {
    const std::string parked = "millrace_" + from.provenance.id;
    const auto& [db, name] = to.stored_name;
    run(fmt::format("ALTER TABLE {} RENAME TO {}", from.quoted, parked));
    if (db != from.stored_name.db) {
      create_namespace(db);
      run(fmt::format("ALTER TABLE {} SET SCHEMA {}", quote_table({from.stored_name.db, parked}),
                      rel::quote(db)));
    }
    run(fmt::format("ALTER TABLE {} RENAME TO {}", quote_table({db, parked}), rel::quote(name)));
  }

  void truncate(const TableLayout& table) override {
    run((is_referenced(*this, table) ? "DELETE FROM " : "TRUNCATE ") + table.quoted);
  }

  // A constant default fills the existing rows without rewriting the table.
  void add_column(const TableLayout& table, const rel::FieldLayout& field, const Value& filler) override {
    const std::string add =
        fmt::format("ALTER TABLE {} ADD COLUMN {} {}", table.quoted, field.quoted, field.sql_type);
    if (filler.is_null()) return run(add);
    std::string text(filler.text());
    if (filler.kind() == Value::Kind::bytes) sys::append_hex(text.assign("\\x"), filler.text());
    run(fmt::format("{} DEFAULT {}; ALTER TABLE {} ALTER {} DROP DEFAULT", add, connection_->literal(text),
                    table.quoted, field.quoted));
  }

  void drop_index(const TableLayout& table, const std::string& name) override {
    run("DROP INDEX IF EXISTS " + quote_table({table.stored_name.db, name}));
  }

  // The key stays if a view or a foreign key of the user's depends on it.
  void drop_key(const TableLayout& table) override {
    run("SAVEPOINT drop_key");
    try {
      run(fmt::format("ALTER TABLE {} DROP CONSTRAINT IF EXISTS {}", table.quoted, table.key_name()));
    } catch (const Transient&) {
      throw;
    } catch (const sys::Error&) {
      run("ROLLBACK TO drop_key");
    }
    run("RELEASE drop_key");
  }

  void restore_key(const TableLayout& table) override {
    if (!lacks_key(table)) return;
    try {
      run(key_index_statement(table));
    } catch (const Rejected&) {
      sys::fail(
          "someone has put a row into {0} whose key a copied row has too; delete it (SELECT {2} FROM {1} "
          "GROUP BY {2} HAVING count(*) > 1 finds the key), and run the same line again",
          table.text(), table.quoted, table.list(table.key));
    }
    run(fmt::format("ALTER TABLE {0} ADD CONSTRAINT {1} PRIMARY KEY USING INDEX {1}", table.quoted,
                    table.key_name()));
  }

  void prebuild_indexes(const TableLayout& table, unsigned sessions) override {
    std::vector<std::string> statements;
    for (const TableLayout::Index& index : table.indexes)
      statements.push_back(rel::index_statement(table, index));
    if (rel::may_lack_key(table) && lacks_key(table)) statements.push_back(key_index_statement(table));
    if (sessions > 1 && statements.size() > 1) try_in_parallel(settings_, statements, sessions);
  }

  std::string row_id(const TableLayout& /*table*/) const override { return "ctid"; }

  void insert_rows(const TableLayout& table, std::span<const Row> rows) override {
    if (rows.size() < kSmallestSet) {
      for (const Row row : rows) execute(rel::insert_statement(table, row));
      return;
    }
    std::string text;
    connection_->copy(fmt::format("COPY {} ({}) FROM STDIN", table.quoted, table.list(table.all)), [&] {
      for (text.clear(); !rows.empty() && text.size() < kCopyChunk; rows = rows.subspan(1)) {
        for (const Value& value : rows[0]) {
          append_copy_value(text, value);
          text += '\t';
        }
        text.back() = '\n';
      }
      return std::string_view(text);
    });
  }

  std::uint64_t update_rows(const TableLayout& table, std::span<const Row> rows) override {
    std::uint64_t found = 0;
    if (rows.size() < kSmallestSet) {
      for (const Row row : rows) found += execute(rel::update_statement(table, row));
      return found;
    }
    Sql sql{"UPDATE " + table.quoted + " t"};
    const char* separator = " SET ";
    for (const std::size_t column : table.non_key_columns()) {
      sql.text += fmt::format("{0}{1} = s.{1}", std::exchange(separator, ", "), table.fields[column].quoted);
    }
    sql.text += " FROM ";
    return execute_on_set(std::move(sql), table, table.all, rows);
  }

  std::uint64_t delete_rows(const TableLayout& table, std::span<const Row> rows) override {
    if (rows.size() >= kSmallestSet)
      return execute_on_set({"DELETE FROM " + table.quoted + " t USING "}, table, table.key, rows);
    std::uint64_t found = 0;
    for (const Row row : rows) found += execute(rel::delete_statement(table, row));
    return found;
  }

 private:
  std::string value_of(const std::string& select) {
    return std::string(query({select}).rows().at(0)[0].text());
  }

  // False if the user has dropped the table.
  bool lacks_key(const TableLayout& table) {
    return !query({"SELECT 1 FROM pg_class c WHERE oid = to_regclass($1) AND NOT EXISTS"
                   " (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')",
                   {rel::text_parameter(table.quoted)}})
                .rows()
                .empty();
  }

  std::uint64_t execute_on_set(Sql sql, const TableLayout& table, const Columns& columns,
                               std::span<const Row> rows) {
    RowStore arrays;
    append_set(sql, table, columns, rows, arrays);
    return connection_->execute(sql, PlanCaching::fresh);
  }

  ConnectionParameters settings_;
  std::optional<Connection> connection_;
  std::string last_session_;
  std::size_t max_locks_ = 0;
};

}  // namespace
}  // namespace millrace::sink::pg

namespace millrace::sink {

std::unique_ptr<rel::Database> make_postgres_database(const std::string& address) {
  return std::make_unique<pg::PostgresDatabase>(pg::parse_url(address));
}

std::unique_ptr<Target> make_postgres_target(const TargetArguments& arguments) {
  return rel::make_target(make_postgres_database(arguments.address), arguments);
}

}  // namespace millrace::sink

#include "sink/targets/sqlite/connection.hpp"

#include <sqlite3.h>

#include "changes/codec/values.hpp"
#include "sink/target.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::sqlite {
namespace {

using changes::Type;
using changes::Value;
using Kind = Value::Kind;

constexpr int kBusyMilliseconds = 5000;
constexpr std::size_t kMaxStatements = 1000;

// A FLOAT is stored as the double that equals it.
double real_of(std::string_view text, Type type) {
  const auto number = changes::parse_floating(text, type);
  if (!number) throw Rejected(fmt::format("{} is no {}", text, type_name(type)));
  return *number;
}

// A number is printed into `digits`. Other values point into the statement, until its next step.
Value column_value(sqlite3_stmt* statement, int column, std::string& digits) {
  sqlite3_value* value = sqlite3_column_value(statement, column);
  const int type = sqlite3_value_type(value);
  if (type == SQLITE_NULL) return {Kind::null, {}};
  if (type == SQLITE_FLOAT || type == SQLITE_INTEGER) {
    digits.clear();
    type == SQLITE_FLOAT ? sys::append_number(digits, sqlite3_value_double(value))
                         : sys::append_number(digits, sqlite3_value_int64(value));
    return {Kind::number, digits};
  }
  const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
  return {type == SQLITE_BLOB ? Kind::bytes : Kind::text,
          {bytes, static_cast<std::size_t>(sqlite3_value_bytes(value))}};
}

}  // namespace

void Connection::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
void Connection::Close::operator()(sqlite3* handle) const { sqlite3_close(handle); }

Connection::Connection(std::string path) : path_(std::move(path)) {
  // Counting its memory would cost SQLite a lock for each allocation.
  [[maybe_unused]] static const int kConfigured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  // SQLite gives names such as :memory: and file:x a special meaning, which a leading ./ removes.
  const std::string literal = path_.starts_with('/') ? path_ : "./" + path_;
  sqlite3* handle = nullptr;
  const int status =
      sqlite3_open_v2(literal.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(status);
  check(sqlite3_busy_timeout(handle, kBusyMilliseconds));
  // By default, SQLite reads the quoted name of a missing column as a string.
  check(sqlite3_db_config(handle, SQLITE_DBCONFIG_DQS_DML, 0, nullptr));
}

void Connection::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  const std::string cause = sqlite3_errmsg(handle_.get());
  if (status == SQLITE_BUSY || status == SQLITE_PROTOCOL) throw Transient(path_ + ": " + cause);
  if (status == SQLITE_CONSTRAINT &&
      sqlite3_extended_errcode(handle_.get()) == SQLITE_CONSTRAINT_PRIMARYKEY) {
    throw Rejected(std::string(rel::kKeyIsTaken));
  }
  if (status == SQLITE_CONSTRAINT || status == SQLITE_TOOBIG || status == SQLITE_MISMATCH)
    throw Rejected(cause);
  sys::fail("{}: {}", path_, cause);
}

void Connection::run(const std::string& statements) {
  check(sqlite3_exec(handle_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

bool Connection::is_in_transaction() const { return sqlite3_get_autocommit(handle_.get()) == 0; }

Connection::Statement Connection::prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr));
  return Statement(statement);
}

sqlite3_stmt* Connection::cached(const std::string& sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
  if (statements_.size() == kMaxStatements) statements_.clear();
  return statements_.emplace(sql, prepare(sql)).first->second.get();
}

void Connection::bind(sqlite3_stmt* statement, std::size_t placeholder, const rel::Parameter& parameter) {
  const int at = static_cast<int>(placeholder);
  const auto& [value, type] = parameter;
  const std::string_view text = value.text().empty() ? "" : value.text();  // A null pointer would bind NULL.
  if (value.is_null()) return check(sqlite3_bind_null(statement, at));
  if (value.kind() == Kind::bytes)
    return check(sqlite3_bind_blob64(statement, at, text.data(), text.size(), SQLITE_STATIC));
  if (type == Type::float_ || type == Type::double_)
    return check(sqlite3_bind_double(statement, at, real_of(text, type)));
  if (const auto integer = is_whole_number(type) ? sys::to_number<std::int64_t>(text) : std::nullopt) {
    return check(sqlite3_bind_int64(statement, at, *integer));
  }
  check(sqlite3_bind_text64(statement, at, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8));
}

std::uint64_t Connection::execute(sqlite3_stmt* statement) {
  sqlite3_step(statement);
  check(sqlite3_reset(statement));  // The reset returns the step's error, if there was one.
  return static_cast<std::uint64_t>(sqlite3_changes64(handle_.get()));
}

std::optional<std::size_t> Connection::fetch(sqlite3_stmt* statement, rel::RowStore& into) {
  if (sqlite3_step(statement) != SQLITE_ROW) {
    check(sqlite3_reset(statement));
    return std::nullopt;
  }
  std::vector<Value> values;
  std::size_t size = 0;
  for (int column = 0; column < sqlite3_column_count(statement); ++column) {
    std::string digits;
    const Value value = column_value(statement, column, digits);
    size += values.emplace_back(into.keep(value.kind(), std::string(value.text()))).text().size() +
            sizeof(std::string);
  }
  into.add(std::move(values));
  return size;
}

void Connection::for_each(sqlite3_stmt* statement, const std::function<void(rel::Row)>& take) {
  std::vector<Value> values(static_cast<std::size_t>(sqlite3_column_count(statement)));
  std::vector<std::string> digits(values.size());
  while (sqlite3_step(statement) == SQLITE_ROW) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = column_value(statement, static_cast<int>(i), digits[i]);
    take(values);
  }
  check(sqlite3_reset(statement));
}

}  // namespace millrace::sink::sqlite

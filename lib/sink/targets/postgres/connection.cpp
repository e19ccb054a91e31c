#include "sink/targets/postgres/connection.hpp"

#include <postgresql/libpq-fe.h>

#include <algorithm>
#include <climits>

#include "sink/target.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::pg {
namespace {

using changes::Value;
using Kind = Value::Kind;

constexpr Oid kNumberOids[] = {20, 21, 23, 700, 701, 1700};
constexpr std::size_t kMaxStatements = 1000;

// SQLSTATE classes and codes that are worth a retry: a lost connection, a deadlock, a shutdown, too many
// connections, a lock timeout, a cancelled statement, a session or transaction timeout, and a read-only
// server, as during a failover.
constexpr std::string_view kTransientStates[] = {"08",    "40",    "57P0",  "53300", "55P03",
                                                 "57014", "25P03", "25P04", "25006"};

// SQLSTATE classes that reject a row: bad data, a violated constraint, or a value past a limit.
constexpr std::string_view kRejectingStates[] = {"22", "23", "54"};

std::string first_line(std::string_view message) {
  return std::string(sys::trim(message.substr(0, message.find('\n'))));
}

std::string bytes_of(const char* escaped) {
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(escaped), &size), PQfreemem);
  if (!bytes) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

Value value_at(const PGresult* result, int row, int column, rel::RowStore& store) {
  if (PQgetisnull(result, row, column) != 0) return {Kind::null, {}};
  const char* text = PQgetvalue(result, row, column);
  const Oid type = PQftype(result, column);
  if (type == kByteaOid) return store.keep(Kind::bytes, bytes_of(text));
  return store.keep(std::ranges::count(kNumberOids, type) > 0 ? Kind::number : Kind::text, text);
}

// Splits a line of COPY's text format into values, and removes its escapes in place.
void split_copy_line(std::span<char> line, std::vector<Value>& values) {
  constexpr std::string_view kEscapes = "bfnrtv";
  values.clear();
  char* out = line.data();
  const char* start = out;
  bool is_null = false;
  for (auto at = line.begin(); at != line.end(); ++at) {
    if (*at == '\t' || *at == '\n') {
      values.emplace_back(std::exchange(is_null, false) ? Kind::null : Kind::text,
                          std::string_view(start, out));
      start = out;
    } else if (*at != '\\') {
      *out++ = *at;
    } else if (*++at == 'N') {
      is_null = true;
    } else {
      const std::size_t escape = kEscapes.find(*at);
      *out++ = escape == kEscapes.npos ? *at : "\b\f\n\r\t\v"[escape];
    }
  }
}

// A server closes the connection at a larger message, which would pass for an outage.
int checked_size(std::size_t size) {
  constexpr std::size_t kLargestMessage = (1 << 30) - (1 << 20);
  if (size > kLargestMessage) throw Rejected("PostgreSQL cannot take a row of more than 1 GB");
  return static_cast<int>(size);
}

}  // namespace

void Connection::Release::operator()(pg_conn* handle) const { PQfinish(handle); }
void Connection::Release::operator()(pg_result* result) const { PQclear(result); }

Connection::Connection(const ConnectionParameters& settings) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : settings) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  handle_.reset(PQconnectdbParams(keywords.data(), values.data(), 0));
  if (PQstatus(handle_.get()) != CONNECTION_OK) fail_to_connect();
  PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);
  const std::string_view encoding = PQparameterStatus(handle_.get(), "server_encoding");
  if (encoding != "UTF8")
    sys::fail("the database {} has the encoding {}; create one with ENCODING UTF8", PQdb(handle_.get()),
              encoding);
}

// libpq has no error code for a failed connection, so the cause is recognised by its message.
void Connection::fail_to_connect() const {
  const std::string message = first_line(PQerrorMessage(handle_.get()));
  if (PQconnectionNeedsPassword(handle_.get()) != 0)
    sys::fail("{}; put the password in ~/.pgpass or PGPASSWORD", message);
  const auto says = [&](std::string_view words) { return message.find(words) != std::string::npos; };
  if (says("certificate") || says("not support SSL")) {
    sys::fail("{}; name the authority with ?ssl-ca=FILE, or choose another ?ssl-mode=", message);
  }
  if (says("authentication failed") || says("does not exist") || says("pg_hba.conf") || says("invalid "))
    sys::fail("{}", message);
  throw Transient(message);
}

Connection::Result Connection::check(pg_result* raw) const {
  Result result(raw);
  const ExecStatusType status = PQresultStatus(raw);
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_COPY_IN ||
      status == PGRES_COPY_OUT)
    return result;
  const auto field = [&](int code) {
    const char* text = PQresultErrorField(raw, code);
    return std::string_view(text == nullptr ? "" : text);
  };
  const std::string_view state = field(PG_DIAG_SQLSTATE);
  const auto is_in = [&](std::span<const std::string_view> classes) {
    return std::ranges::any_of(classes, [&](std::string_view start) { return state.starts_with(start); });
  };
  std::string cause =
      first_line(state.empty() ? PQerrorMessage(handle_.get()) : field(PG_DIAG_MESSAGE_PRIMARY));
  // For these errors the detail names the user's view that is in the way. For others it may quote a whole
  // row, and is left out.
  if ((state == "2BP01" || state == "0A000") && !field(PG_DIAG_MESSAGE_DETAIL).empty())
    cause += "; " + first_line(field(PG_DIAG_MESSAGE_DETAIL));
  if (!field(PG_DIAG_MESSAGE_HINT).empty())
    cause += " (hint: " + first_line(field(PG_DIAG_MESSAGE_HINT)) + ")";
  if (state.empty() || PQstatus(handle_.get()) != CONNECTION_OK || is_in(kTransientStates)) {
    throw Transient("PostgreSQL: " + cause);
  }
  // The hint is translated with the server's other messages, but the name of the setting is not.
  if (state == "53200" && cause.find("max_locks_per_transaction") != std::string::npos) {
    sys::fail(
        "PostgreSQL: {}; a transaction of the source is applied whole, and this one needs locks on more "
        "tables than the server has room for; raise that setting, restart the server, and run the same line",
        cause);
  }
  if (state == "23505" && field(PG_DIAG_CONSTRAINT_NAME).starts_with("millrace_"))
    throw Rejected(std::string(rel::kKeyIsTaken));
  if (is_in(kRejectingStates)) throw Rejected(cause);
  sys::fail("PostgreSQL: {}", cause);
}

void Connection::run(const std::string& statements) { check(PQexec(handle_.get(), statements.c_str())); }

const std::string& Connection::prepared(const std::string& sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) return found->second;
  if (statements_.size() == kMaxStatements) forget_statements();
  const std::string name = fmt::format("s{}", statements_.size());
  check(PQprepare(handle_.get(), name.c_str(), sql.c_str(), 0, nullptr));
  return statements_.emplace(sql, name).first->second;
}

void Connection::forget_statements() {
  if (statements_.empty()) return;
  run("DEALLOCATE ALL");
  statements_.clear();
}

Connection::Result Connection::send(const rel::Sql& sql, PlanCaching plan) {
  std::vector<std::string> texts;  // libpq needs text parameters to end in a NUL.
  texts.reserve(sql.parameters.size());
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
  std::size_t total = 0;
  for (const auto& [value, type] : sql.parameters) {
    checked_size(total += value.text().size());
    const bool is_binary = value.kind() == Kind::bytes && !value.text().empty();
    values.push_back(value.is_null() ? nullptr
                     : is_binary     ? value.text().data()
                                     : texts.emplace_back(value.text()).c_str());
    sizes.push_back(static_cast<int>(value.text().size()));
    formats.push_back(is_binary ? 1 : 0);
  }
  const int count = static_cast<int>(values.size());
  if (plan == PlanCaching::fresh) {
    return check(PQexecParams(handle_.get(), sql.text.c_str(), count, nullptr, values.data(), sizes.data(),
                              formats.data(), 0));
  }
  const std::string& name = prepared(sql.text);
  return check(
      PQexecPrepared(handle_.get(), name.c_str(), count, values.data(), sizes.data(), formats.data(), 0));
}

std::uint64_t Connection::execute(const rel::Sql& sql, PlanCaching plan) {
  return sys::to_number<std::uint64_t>(PQcmdTuples(send(sql, plan).get())).value_or(0);
}

rel::RowStore Connection::query(const rel::Sql& sql, PlanCaching plan) {
  const Result result = send(sql, plan);
  rel::RowStore store;
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    std::vector<Value> values;
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      values.push_back(value_at(result.get(), row, column, store));
    }
    store.add(std::move(values));
  }
  return store;
}

void Connection::copy(const std::string& statement, const std::function<std::string_view()>& produce) {
  run(statement);
  for (std::string_view text = produce(); !text.empty(); text = produce()) {
    if (PQputCopyData(handle_.get(), text.data(), checked_size(text.size())) != 1) break;
  }
  PQputCopyEnd(handle_.get(), nullptr);  // The result below reports any failure, also of this call.
  Result outcome(PQgetResult(handle_.get()));
  if (PQresultStatus(outcome.get()) == PGRES_COPY_IN) check(nullptr);
  while (Result(PQgetResult(handle_.get()))) continue;
  check(outcome.release());
}

void Connection::copy_out(const std::string& select, const std::function<void(rel::Row)>& take) {
  run("COPY (" + select + ") TO STDOUT");
  std::vector<Value> values;
  char* line = nullptr;
  for (int size = 0; (size = PQgetCopyData(handle_.get(), &line, 0)) > 0;) {
    const std::unique_ptr<char, decltype(&PQfreemem)> owner(line, PQfreemem);
    split_copy_line({line, static_cast<std::size_t>(size)}, values);
    take(values);
  }
  Result outcome(PQgetResult(handle_.get()));
  if (PQresultStatus(outcome.get()) == PGRES_COPY_OUT) check(nullptr);
  while (Result(PQgetResult(handle_.get()))) continue;
  check(outcome.release());
}

std::string Connection::literal(std::string_view text) const {
  const std::unique_ptr<char, decltype(&PQfreemem)> quoted(
      PQescapeLiteral(handle_.get(), text.data(), text.size()), PQfreemem);
  if (!quoted) throw Rejected(first_line(PQerrorMessage(handle_.get())));
  return quoted.get();
}

bool Connection::is_in_transaction() const { return PQtransactionStatus(handle_.get()) != PQTRANS_IDLE; }
int Connection::server_version() const { return PQserverVersion(handle_.get()); }

}  // namespace millrace::sink::pg

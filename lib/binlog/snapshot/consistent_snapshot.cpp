#include "binlog/snapshot/consistent_snapshot.hpp"

#include <mariadb/mysqld_error.h>

#include <optional>
#include <span>
#include <thread>

#include "binlog/input/server.hpp"
#include "binlog/snapshot/definition.hpp"
#include "mysql/quote.hpp"
#include "source/stop.hpp"
#include "sys/process/host.hpp"
#include "sys/text/text.hpp"
#include "sys/time/backoff.hpp"
#include "sys/time/clock.hpp"

namespace millrace::binlog::snapshot {

namespace {

using namespace std::chrono_literals;

constexpr auto kRetryLimit = 30s;
constexpr sys::Backoff kPauses{100ms, 4s};
constexpr int kLockWaitSeconds = 2;     // Short, since writers queue behind a lock that we wait for.
constexpr int kSilentLockSeconds = 15;  // The server drops our lock if we freeze for this long.
constexpr std::size_t kTablesPerQuery = 100;

// The source was too busy for a snapshot, and another attempt may succeed.
class SourceBusy : public sys::Error {
 public:
  using sys::Error::Error;
};

mysql::Connection open_session(const mysql::Url& url) {
  mysql::Connection session(url, {.read_timeout = 2min, .multi_statements = true});
  // The stream's reader may be slow, so the server's timeouts are lifted.
  session.execute(
      fmt::format("SET lock_wait_timeout = {}, net_write_timeout = 31536000, wait_timeout = 31536000; "
                  "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
                  kLockWaitSeconds));
  if (session.server().is_mariadb()) {
    session.execute(
        "SET idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, query_cache_type = 0");
  }
  request_stored_bytes(session);
  return session;
}

// MySQL's global lock waits for every running statement. Even after it times out, sessions that need that
// statement's tables stay blocked until the statement ends.
bool global_lock_would_stall(mysql::Connection& locker) {
  return !locker.server().is_mariadb() &&
         locker.query_value(fmt::format("SELECT 1 FROM information_schema.processlist WHERE command IN "
                                        "('Query', 'Execute') AND time >= {}",
                                        kLockWaitSeconds));
}

// Returns false if the caller must lock the tables instead. That works only on MySQL, since MariaDB's table
// locks do not keep a transaction from committing.
bool lock_globally(mysql::Connection& locker) {
  if (global_lock_would_stall(locker)) return false;
  try {
    locker.execute("FLUSH TABLES WITH READ LOCK");
  } catch (const mysql::Error& error) {
    const bool is_denied =
        error.code() == ER_SPECIFIC_ACCESS_DENIED_ERROR || error.code() == ER_ACCESS_DENIED_ERROR;
    if (!is_denied || locker.server().is_mariadb()) throw;
    return false;
  }
  return true;
}

void lock_tables(mysql::Connection& session, std::span<const changes::TableName> tables) {
  std::vector<std::string> locks;
  for (const auto& name : tables) locks.push_back(mysql::quote_name(name.db, name.table) + " READ");
  if (!locks.empty()) session.execute("LOCK TABLES " + sys::join(locks, ", "));
}

bool is_obstacle(const mysql::Error& error) {
  return error.code() == ER_LOCK_WAIT_TIMEOUT || error.code() == ER_LOCK_DEADLOCK ||
         error.code() == ER_NO_SUCH_TABLE || error.code() == ER_BAD_DB_ERROR;
}

}  // namespace

ConsistentSnapshot::ConsistentSnapshot(const mysql::Url& url)
    : transaction_(open_session(url)), metadata_(open_session(url)) {}

ConsistentSnapshot ConsistentSnapshot::take(const mysql::Url& url, const source::Filter& filter) {
  const auto deadline = sys::now() + kRetryLimit;
  for (std::uint64_t failures = 1;; ++failures) {
    std::string obstacle;
    try {
      ConsistentSnapshot snapshot(url);
      snapshot.establish(url, filter);
      identify_log(url, snapshot.position_);
      return snapshot;
    } catch (const SourceBusy& error) {
      obstacle = error.what();
    } catch (const mysql::Error& error) {
      if (!is_obstacle(error)) throw;
      obstacle = error.what();
    }
    if (source::stop_requested() || sys::now() > deadline) {
      sys::fail(
          "the source never stood still for the moment that a snapshot needs ({}); run the same line again "
          "when its long statements have finished",
          obstacle);
    }
    std::this_thread::sleep_for(kPauses.pause(failures, sys::random_bits()));
  }
}

void ConsistentSnapshot::establish(const mysql::Url& url, const source::Filter& filter) {
  const mysql::LogPoint before_prepared = current_position(metadata_).point;
  require_row_format(metadata_);
  await_prepared_transactions(metadata_);
  mysql::Connection locker = open_session(url);
  std::optional<Inventory> locked;
  if (!lock_globally(locker)) {
    locked = take_inventory(metadata_, filter);
    lock_tables(locker, locked->tables);
  }
  locker.execute(fmt::format("SET wait_timeout = {}", kSilentLockSeconds));

  transaction_.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT");
  position_ = current_position(metadata_);
  if (!prepared_transactions(metadata_).empty()) position_.xa = before_prepared;
  inventory_ = take_inventory(metadata_, filter);
  if (locked && *locked != inventory_) throw SourceBusy("its schema keeps changing");
  open_tables(locker);
  locker.execute("UNLOCK TABLES");  // This fails if the server has dropped the session and its lock.
}

// A transaction holds every table that it has opened. They are opened in reverse order, so that rolling back
// to a savepoint releases exactly the tables that have been read.
void ConsistentSnapshot::open_tables(mysql::Connection& locker) {
  lock_tables(metadata_, std::span(inventory_.tables).first(inventory_.non_transactional));
  std::string statements;
  for (std::size_t i = inventory_.tables.size(); i-- > inventory_.non_transactional;) {
    const changes::TableName& name = inventory_.tables[i];
    statements +=
        fmt::format("SAVEPOINT t{}; SELECT 1 FROM {} LIMIT 0;", i, mysql::quote_name(name.db, name.table));
    if ((i - inventory_.non_transactional) % kTablesPerQuery != 0) continue;
    transaction_.execute(std::exchange(statements, ""));
    locker.execute("DO 0");
  }
}

mysql::Connection& ConsistentSnapshot::session_for(std::size_t table) {
  return table < inventory_.non_transactional ? metadata_ : transaction_;
}

std::size_t ConsistentSnapshot::release(std::size_t table) {
  if (table + 1 < inventory_.non_transactional) return 0;
  if (table + 1 == inventory_.non_transactional) {
    metadata_.execute("UNLOCK TABLES");
  } else if (server().is_mariadb()) {
    // With a binlog, MariaDB releases no table before the transaction ends.
    return inventory_.non_transactional;
  } else {
    transaction_.execute(fmt::format("ROLLBACK TO t{}", table));
  }
  return table + 1;
}

}  // namespace millrace::binlog::snapshot

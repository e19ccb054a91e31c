#include "binlog/snapshot/lock_watchdog.hpp"

#include <mariadb/mysqld_error.h>

#include <algorithm>
#include <cstdlib>

#include "cli/terminal.hpp"
#include "mysql/quote.hpp"
#include "sys/time/clock.hpp"

namespace millrace::binlog::snapshot {

namespace {

using namespace std::chrono_literals;

constexpr int kBlockedSeconds = 3;
constexpr std::size_t kTablesPerJoin = 60;

constexpr std::string_view kAnyWaiter =
    "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for table%' LIMIT 1";

// Only DDL and similar statements are quoted, since the statements that queue behind them hold users' data.
constexpr std::string_view kOldestWaiter =
    "SELECT LEFT(info, 200) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%' AND "
    "LOWER(info) REGEXP '^[[:space:]]*(/[*].*[*]/)?[[:space:]]*"
    "(alter|rename|drop|truncate|create|optimize|repair|analyze|lock|flush)' ORDER BY time DESC LIMIT 1";

}  // namespace

LockWatchdog::LockWatchdog(const mysql::Url& url, std::vector<changes::TableName> held)
    : connection_(url, {.read_timeout = 60s}), held_(std::move(held)), thread_([this] { watch(); }) {}

LockWatchdog::~LockWatchdog() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  connection_.interrupt();
  thread_.join();
}

void LockWatchdog::released(std::size_t count) {
  const std::lock_guard lock(mutex_);
  released_ = count;
}

void LockWatchdog::watch() {
  try {
    const bool sees_sessions = has_process_privilege();
    for (sys::Duration round{}; pause(std::max<sys::Duration>(500ms, 4 * round));) {
      const auto started = sys::now();
      // Opening every table in every round would make the work grow with the square of their number.
      const bool may_be_blocked = !sees_sessions || connection_.query_value(kAnyWaiter).has_value();
      // The second check skips the tables that were released during the first.
      if (may_be_blocked && source_is_blocked(kBlockedSeconds) && source_is_blocked(1)) {
        give_up(
            fmt::format("the snapshot gives way to {}, which waits for it on the source and holds up "
                        "others; run the same line again when that has finished",
                        waiting_statement()));
      }
      round = std::min<sys::Duration>(sys::now() - started, 2s);
    }
  } catch (const std::exception& error) {
    give_up(fmt::format("the snapshot can no longer tell whether it holds up the source: {}", error.what()));
  }
}

// Without PROCESS, the list of sessions is silently shortened, but reading this table fails.
bool LockWatchdog::has_process_privilege() {
  try {
    connection_.execute("SELECT 1 FROM information_schema.innodb_buffer_pool_stats");
    return true;
  } catch (const mysql::Error& error) {
    if (error.is_connection_lost()) throw;
    return false;
  }
}

bool LockWatchdog::pause(sys::Duration duration) {
  std::unique_lock lock(mutex_);
  return !wake_.wait_for(lock, duration, [this] { return stopping_; });
}

bool LockWatchdog::source_is_blocked(int seconds) {
  connection_.execute(fmt::format("SET lock_wait_timeout = {}", seconds));
  for (std::size_t next = 0;; next += kTablesPerJoin) {
    {
      const std::lock_guard lock(mutex_);
      next = std::max(next, released_);
    }
    if (next >= held_.size()) return false;
    if (!can_open(std::span(held_).subspan(next, std::min(kTablesPerJoin, held_.size() - next)))) return true;
  }
}

// HIGH_PRIORITY overtakes writers that wait for a non-transactional table, but not waiting DDL.
bool LockWatchdog::can_open(std::span<const changes::TableName> tables) {
  std::string sql = "SELECT HIGH_PRIORITY 1 FROM (SELECT 1) t";
  for (std::size_t i = 0; i < tables.size(); ++i) {
    sql += fmt::format(", {} t{}", mysql::quote_name(tables[i].db, tables[i].table), i);
  }
  try {
    connection_.execute(sql + " LIMIT 0");
  } catch (const mysql::Error& error) {
    if (error.code() == ER_LOCK_WAIT_TIMEOUT) return false;
    // The snapshot released a table while we waited, and the DDL then ran.
    const bool overtaken = error.code() == ER_NO_SUCH_TABLE || error.code() == ER_BAD_DB_ERROR ||
                           error.code() == ER_LOCK_DEADLOCK;
    if (!overtaken) throw;
  }
  return true;
}

std::string LockWatchdog::waiting_statement() {
  auto statement = connection_.query_value(kOldestWaiter);
  if (!statement) return "a statement (the PROCESS privilege would show which)";
  statement->resize(
      std::min(statement->find_first_of("'\""), statement->size()));  // A string may be a secret.
  std::ranges::replace_if(*statement, [](unsigned char c) { return c < ' '; }, ' ');
  return fmt::format("\"{}\"", *statement);
}

void LockWatchdog::give_up(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (stopping_) return;
  cli::say(reason);
  std::_Exit(1);
}

}  // namespace millrace::binlog::snapshot

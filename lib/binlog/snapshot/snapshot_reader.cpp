#include "binlog/snapshot/snapshot_reader.hpp"

#include <mariadb/mysqld_error.h>

#include <algorithm>
#include <future>
#include <thread>

#include "binlog/input/server.hpp"
#include "binlog/snapshot/definition.hpp"
#include "binlog/snapshot/inventory.hpp"
#include "binlog/snapshot/piece_reader.hpp"
#include "mysql/quote.hpp"
#include "source/stop.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog::snapshot {
namespace {

using namespace std::chrono_literals;
using mysql::LogPoint;
using mysql::Position;
using source::Visibility;
using Pieces = PieceReader::Pieces;

constexpr std::string_view kStartSnapshot = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";

// The server ends a session that is silent for a minute, and so frees its snapshot and locks if we freeze.
// A server that sorts the rows itself would by default compare only the first 1024 bytes of a key.
constexpr std::string_view kReaderSettings =
    "SET lock_wait_timeout = 1, wait_timeout = 60, net_write_timeout = 60, sql_mode = 'ALLOW_INVALID_DATES', "
    "max_sort_length = 65535; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";
constexpr auto kLongestIdleTime = 30s;

constexpr unsigned kTriesForQuietMoment = 20;

// After this many snapshots that commits have spoilt, the next waits with its reads until the log has shown
// which commits it meets. It can then look for their rows, and costs little if it is spoilt too.
constexpr unsigned kFailuresBeforeWaiting = 2;

constexpr unsigned kAlikeAnswers = 4;

bool is_denied(const mysql::Error& error) {
  return error.code() == ER_DBACCESS_DENIED_ERROR || error.code() == ER_TABLEACCESS_DENIED_ERROR ||
         error.code() == ER_SPECIFIC_ACCESS_DENIED_ERROR || error.code() == ER_ACCESS_DENIED_ERROR;
}

bool run_unless_denied(mysql::Connection& session, const std::string& sql) {
  try {
    session.execute(sql);
    return true;
  } catch (const mysql::Error& error) {
    if (!is_denied(error)) throw;
    return false;
  }
}

LogPoint point_in(const std::optional<std::string>& file, const std::optional<std::string>& offset) {
  return {file.value_or(""), sys::to_number<std::uint64_t>(offset.value_or("")).value_or(0)};
}

LogPoint end_of_log(mysql::Connection& session) {
  const mysql::Row status = log_status(session);
  return point_in(status[0], status[1]);
}

// MariaDB passes a snapshot's position through variables that all sessions share, so another session's SHOW
// STATUS can overwrite it. An answer counts only once it has come several times in a row.
LogPoint snapshot_point(mysql::Connection& session) {
  LogPoint point;
  for (unsigned alike = 0; alike < kAlikeAnswers;) {
    const std::vector<mysql::Row> status = session.query("SHOW STATUS LIKE 'binlog\\_snapshot\\_%'");
    const LogPoint answer = point_in(status.at(0).at(1), status.at(1).at(1));
    alike = std::exchange(point, answer) == answer ? alike + 1 : 1;
  }
  return point;
}

}  // namespace

void fail_without_lock() {
  sys::fail(
      "a copy from MySQL without GTIDs must lock its tables for a moment; grant this user LOCK TABLES, or "
      "set gtid_mode=ON");
}

void rethrow_for_retry(const mysql::Error& error) {
  constexpr unsigned kPassing[] = {ER_LOCK_WAIT_TIMEOUT,   ER_LOCK_DEADLOCK,
                                   ER_TABLE_DEF_CHANGED,   ER_QUERY_INTERRUPTED,
                                   ER_USER_LIMIT_REACHED,  ER_TOO_MANY_USER_CONNECTIONS,
                                   ER_TABLESPACE_DISCARDED};
  if (is_missing_object(error) || error.code() == ER_BAD_FIELD_ERROR ||
      error.code() == ER_KEY_DOES_NOT_EXISTS)
    throw source::ReadFailure(error.what(), source::ReadFailure::Cause::missing_table);
  if (error.is_connection_lost() || std::ranges::count(kPassing, error.code()) > 0)
    throw source::ReadFailure(error.what());
  throw error;
}

// One snapshot, and the thread that reads in it.
class SnapshotReader::Snapshot final : public source::ReadView {
 public:
  Snapshot(SnapshotReader& reader, source::ReadRequest request)
      : reader_(reader), session_(reader.take_session()), request_(std::move(request)) {
    std::vector<source::TableRead>& reads = request_.reads;
    const bool is_transactional = reader.is_transactional(*reads[0].table);
    reads.erase(std::ranges::find_if(reads,
                                     [&](const source::TableRead& read) {
                                       return reader.is_transactional(*read.table) != is_transactional;
                                     }),
                reads.end());
    rows_.emplace(reader.url_, session_, request_, !is_transactional);
    if (!is_transactional) {
      if (!open_under_own_lock()) {
        read_without_lock();
        return;
      }
    } else if (session_.server().is_mariadb()) {
      open_on_mariadb();
    } else if (reader.has_gtids_) {
      open_by_gtids();
    } else {
      open_under_brief_lock();
    }
    // DDL that ran before the tables were opened is in the log by now, and any other DDL waits for the reads.
    end_ = current_position(session_);
    is_waiting_ = visible_gtids_ && request_.failures >= kFailuresBeforeWaiting;
    if (!is_waiting_) start_reads();
  }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  ~Snapshot() override {
    if (is_waiting_) end_unused();
    if (!pieces_.valid()) return;
    rows_->cancel();
    pieces_.wait();
  }

  std::size_t read_count() const override { return request_.reads.size(); }

  void follow_log() override {
    const LogPoint last_xa_commit = reader_.follow_to_(end_);
    if (!exact_unless_xa_after_ || !(last_xa_commit > *exact_unless_xa_after_)) return;
    reader_.has_met_xa_ = true;
    throw source::ReadFailure("an XA transaction was committed at the same moment");
  }

  Visibility visibility_of(std::string_view place) const override {
    const Position position = Position::parse(place);
    if (visible_gtids_ ? visible_gtids_->contains(position.gtids) : position.point <= visible_until_)
      return Visibility::visible;
    return position.point > unsure_until_ ? Visibility::invisible : Visibility::unsure;
  }

  std::set<source::RowKey> look_up(const changes::SharedDefinition& table,
                                   const std::vector<source::RowKey>& keys) override try {
    if (!is_waiting_) return {};
    std::set<source::RowKey> found = rows_->look_up(table, keys);
    end_ = current_position(session_);  // DDL may have given the table's name to another.
    return found;
  } catch (const mysql::Error& error) {
    throw source::ReadFailure(error.what());
  }

  Pieces await_pieces() override {
    if (std::exchange(is_waiting_, false)) start_reads();
    while (pieces_.wait_for(200ms) == std::future_status::timeout) {
      source::throw_if_reader_left();
      if (source::stop_requested()) throw source::CopyStopped();
    }
    try {
      Pieces pieces = pieces_.get();
      if (!is_session_broken_) reader_.idle_.push_back({std::move(session_), sys::now()});
      return pieces;
    } catch (const mysql::Error& error) {
      rethrow_for_retry(error);
    }
  }

 private:
  // Returns `format` once for each table, with the table's name in it.
  std::string for_each_table(fmt::format_string<std::string> format, std::string_view separator) const {
    std::vector<std::string> parts;
    for (const source::TableRead& read : request_.reads)
      parts.push_back(fmt::format(format, mysql::quote_name(read.table->name.db, read.table->name.table)));
    return sys::join(parts, separator);
  }

  // A snapshot does not cover names, so a table must be opened to keep a RENAME from swapping it.
  void open_tables() { session_.execute(statements_that_open(request_)); }

  // Only one table is ever locked. Waiting for a second could deadlock with a writer, and the server would
  // then roll back the writer's transaction.
  bool lock_table(mysql::Connection& session) {
    request_.reads.resize(1);
    return run_locking(session, for_each_table("LOCK TABLES {} READ", ""));
  }

  bool run_locking(mysql::Connection& session, const std::string& sql) {
    return reader_.may_lock_tables_ = reader_.may_lock_tables_ && run_unless_denied(session, sql);
  }

  // MariaDB's position may include an XA COMMIT that the engine has not carried out yet. That cannot hold for
  // one that was logged before `earlier`, once every transaction that was prepared then has been decided.
  void open_on_mariadb() {
    const LogPoint earlier = end_of_log(session_);
    try {
      await_prepared_transactions(session_);
    } catch (const sys::Error& error) {
      throw source::ReadFailure(error.what());
    }
    session_.execute(kStartSnapshot);
    visible_until_ = unsure_until_ = snapshot_point(session_);
    if (reader_.has_met_xa_) {
      visible_until_ = std::min(visible_until_, earlier);
    } else {
      exact_unless_xa_after_ = earlier;
    }
    open_tables();
  }

  void open_by_gtids() {
    // A read of a whole table is costly to repeat.
    const bool seeks_quiet =
        request_.failures > 0 || std::ranges::any_of(request_.reads, &source::TableRead::is_unlimited);
    for (unsigned tries = seeks_quiet ? kTriesForQuietMoment : 1; tries > 0; --tries) {
      const std::string executed = session_.query_value("SELECT @@global.gtid_executed").value_or("");
      session_.execute(kStartSnapshot);
      const mysql::Row status = log_status(session_);
      visible_gtids_ = mysql::GtidSet::parse(executed).value();
      unsure_until_ = point_in(status[0], status[1]);
      if (status.at(4) == executed) break;
    }
    open_tables();
  }

  // Under the lock, no transaction on these tables is between the log and the engine.
  void open_under_brief_lock() {
    if (request_.reads.size() > 1 && request_.failures == 0 && open_after_each_lock()) return;
    mysql::Connection locker = reader_.take_session();
    if (!lock_table(locker) && !run_unless_denied(locker, "FLUSH TABLES WITH READ LOCK")) fail_without_lock();
    session_.execute(kStartSnapshot);
    visible_until_ = unsure_until_ = end_of_log(session_);
    locker.execute("UNLOCK TABLES");  // This fails if the server has dropped the session and its lock.
    reader_.idle_.push_back({std::move(locker), sys::now()});
    open_tables();
  }

  // Once a table has been locked, its earlier transactions have reached the engine. Those logged since are
  // unsure.
  bool open_after_each_lock() {
    visible_until_ = end_of_log(session_);
    if (!run_locking(session_, for_each_table("LOCK TABLES {} READ; UNLOCK TABLES", ";"))) return false;
    session_.execute(kStartSnapshot);
    unsure_until_ = end_of_log(session_);
    open_tables();
    return true;
  }

  bool open_under_own_lock() {
    if (!lock_table(session_)) return false;
    closing_ = "UNLOCK TABLES";
    visible_until_ = unsure_until_ = end_of_log(session_);
    return true;
  }

  // A write is logged just before it unlocks its table, and a reader may overtake it. Once the table has been
  // seen unused, all earlier writes are visible. Each change up to the end of the read is unsure.
  void read_without_lock() {
    request_.reads.resize(1);
    const changes::TableName& name = request_.reads[0].table->name;
    visible_until_ = end_of_log(session_);
    const std::string users = fmt::format("SHOW OPEN TABLES FROM {} WHERE In_use > 0 AND `Table` = {}",
                                          mysql::quote_name(name.db), mysql::quote_text(name.table));
    for (unsigned tries = 1; !session_.query(users).empty(); ++tries) {
      if (tries == kTriesForQuietMoment) throw source::ReadFailure(name.text() + " is always in use");
      std::this_thread::sleep_for(1ms);
    }
    std::promise<Pieces> result;
    result.set_value(read_all());
    pieces_ = result.get_future();
    if (is_session_broken_) session_ = reader_.take_session();
    end_ = current_position(session_);
    unsure_until_ = end_.point;
  }

  void start_reads() {
    pieces_ = std::async(std::launch::async, [this] { return read_all(); });
  }

  Pieces read_all() {
    Pieces pieces = rows_->read_all();
    is_session_broken_ = rows_->has_closed_session() || !try_to_close();
    return pieces;
  }

  // The server may have ended the session while a slow read took the last rows from the socket.
  bool try_to_close() noexcept {
    try {
      session_.execute(closing_);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  void end_unused() {
    if (try_to_close()) reader_.idle_.push_back({std::move(session_), sys::now()});
  }

  SnapshotReader& reader_;
  mysql::Connection session_;
  source::ReadRequest request_;
  std::string_view closing_ = "COMMIT";
  std::optional<PieceReader> rows_;
  bool is_session_broken_ = false;
  bool is_waiting_ = false;  // The snapshot is open, and its reads have not begun.

  // The snapshot shows the transactions with these GTIDs, or else those up to this point.
  std::optional<mysql::GtidSet> visible_gtids_;
  LogPoint visible_until_;
  LogPoint unsure_until_;
  std::optional<LogPoint> exact_unless_xa_after_;
  Position end_;

  std::future<Pieces> pieces_;
};

mysql::Connection SnapshotReader::take_session() {
  std::erase_if(idle_, [](const IdleSession& idle) { return sys::now() - idle.since > kLongestIdleTime; });
  if (!idle_.empty()) {
    mysql::Connection session = std::move(idle_.back().connection);
    idle_.pop_back();
    return session;
  }
  mysql::Connection session(url_, {.read_timeout = 10min, .multi_statements = true});
  session.execute(kReaderSettings);
  if (session.server().is_mariadb())
    session.execute(
        "SET idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, query_cache_type = 0");
  request_stored_bytes(session);
  has_gtids_ = !current_position(session).anonymous;
  if (transactional_engines_.empty()) {
    for (const mysql::Row& row :
         session.query("SELECT engine FROM information_schema.engines WHERE transactions = 'YES'"))
      transactional_engines_.insert(sys::to_lower(*row[0]));
  }
  return session;
}

bool SnapshotReader::is_transactional(const changes::TableDefinition& table) const {
  return !table.sequence && (table.engine.empty() || transactional_engines_.contains(table.engine));
}

bool SnapshotReader::always_locks() try {
  idle_.push_back({take_session(), sys::now()});
  return !has_gtids_;
} catch (const mysql::Error& error) {
  rethrow_for_retry(error);
}

std::unique_ptr<source::ReadView> SnapshotReader::open(const source::ReadRequest& request) try {
  return std::make_unique<Snapshot>(*this, request);
} catch (const mysql::Error& error) {
  if (error.is_connection_lost()) idle_.clear();
  rethrow_for_retry(error);
}

}  // namespace millrace::binlog::snapshot

#include "sink/verify/verify.hpp"

#include <mariadb/mysqld_error.h>

#include <set>
#include <thread>

#include "cli/terminal.hpp"
#include "mysql/instance.hpp"
#include "mysql/position.hpp"
#include "mysql/quote.hpp"
#include "mysql/system_schemas.hpp"
#include "sink/apply/renames.hpp"
#include "sink/targets/mysql/session/task_session.hpp"
#include "sink/targets/mysql/state/state_store.hpp"
#include "sink/verify/table_reader.hpp"
#include "sys/text/text.hpp"
#include "sys/time/clock.hpp"

namespace millrace::sink {
namespace verify {
namespace {

using namespace std::chrono_literals;
using changes::TableName;
using mysql::Position;

constexpr unsigned kMostRounds = 12;
constexpr unsigned kMostTries = 3;
constexpr auto kRestartGrace = 2s;

Position end_of_log(mysql::Connection& source) {
  const mysql::ServerVersion& server = source.server();
  const auto status = source.query(server.show_log_status());
  if (status.empty()) sys::fail("the source writes no binlog; name the source first, and then the target");
  Position end;
  end.point = {status[0][0].value_or(""),
               sys::to_number<std::uint64_t>(status[0][1].value_or("")).value_or(0)};
  end.server_id =
      sys::to_number<std::uint32_t>(source.query_value("SELECT @@global.server_id").value_or("")).value_or(0);
  if (!server.is_mariadb()) end.server_uuid = source.query_value("SELECT @@server_uuid").value_or("");
  return end;
}

std::set<TableName> tables_of(mysql::Connection& server) {
  std::set<TableName> tables;
  for (const mysql::Row& row : server.query("SELECT table_schema, table_name FROM information_schema.tables "
                                            "WHERE table_type NOT LIKE '%VIEW'"))
    tables.insert({row[0].value_or(""), row[1].value_or("")});
  return tables;
}

bool logs_whole_rows(mysql::Connection& source) {
  return source.query_value("SELECT @@global.binlog_row_image").value_or("").starts_with("FULL");
}

// Watches a task's progress on the target, without taking the task's lock.
class TaskMonitor {
 public:
  TaskMonitor(const mysql::Url& target, const VerifyOptions& options)
      : connection_(target), store_(options.task), task_(options.task), patience_(options.patience) {
    connection_.execute("SET autocommit = 1, wait_timeout = 86400");
  }

  TaskState state() {
    TaskState state = store_.peek(connection_);
    if (!state.position.empty() && !state.has_unfinished_copy()) return state;
    sys::fail("task {} {}", task_,
              state.has_unfinished_copy() ? "has not finished its first copy"
                                          : "is not known to the target; give its --task");
  }

  // Waits until the target has applied everything up to `end`, calling `meanwhile` between polls. Gives up if
  // no row-sink is running the task.
  void catch_up(const Position& end, const std::function<void()>& meanwhile) {
    const sys::Time began = sys::now();
    sys::Time advanced = began;
    for (std::string last;;) {
      const std::string position = store_.read(connection_).position;
      const Position reached = Position::parse(changes::PositionParts::split(position).place);
      if (reached.is_same_server(end) && reached.contains(end)) {
        is_behind_and_stopped_ = false;
        return;
      }
      const sys::Time now = sys::now();
      if (std::exchange(last, position) != position) advanced = now;
      if (!is_running() && (is_behind_and_stopped_ || now - advanced > kRestartGrace)) {
        is_behind_and_stopped_ = true;
        return;
      }
      if (now - advanced > patience_) {
        sys::fail(
            "task {} has stood at {} for {}, so lag cannot be told from drift; resume it, or give "
            "--retry-for",
            task_, position, sys::format_duration(patience_));
      }
      meanwhile();
      // Sleep as long as the poll took, so that polling uses at most half of the servers' time.
      std::this_thread::sleep_for(sys::now() - now + (now - began > 2s ? 100ms : 0ms));
    }
  }

  // Whether the last wait ended with the target behind and no row-sink running.
  bool is_behind_and_stopped() const { return is_behind_and_stopped_; }

 private:
  bool is_running() { return my::is_task_locked(connection_, task_); }

  my::WatchedConnection connection_;
  my::StateStore store_;
  std::string task_;
  sys::Duration patience_;
  bool is_behind_and_stopped_ = false;
};

// Whether the error means that the two tables have different definitions, either because the target has not
// applied some DDL yet or because someone altered it.
bool is_about_definition(const mysql::Error& error) {
  return my::is_missing_table(error) || error.code() == ER_BAD_FIELD_ERROR ||
         error.code() == ER_TABLE_DEF_CHANGED || error.code() == ER_INVALID_CHARACTER_STRING;
}

// Compares every table of a task on the source and the target, and reports the differences.
class Verifier {
 public:
  Verifier(const mysql::Url& source, const mysql::Url& target, const VerifyOptions& options,
           sys::Sink& output)
      : source_(source),
        target_(target),
        monitor_(target, options),
        options_(options),
        output_(output),
        skipped_(options.skipped) {
    prepare_session(source_);
    prepare_session(target_);
  }

  bool run() {
    const TaskState task = monitor_.state();
    end_of_log(source_);  // Fail now, not at the first difference, if the binlog is not accessible.
    Renames renames;
    for (const std::string& rule : task.renames) renames.add(rule);
    for (const std::string& rule : task.redaction.dropped) skipped_.emplace_back(rule);
    for (const std::string& rule : task.redaction.masked) skipped_.emplace_back(rule);
    const bool is_one_server =
        source_.query_value(mysql::kInstanceQuery) == target_.query_value(mysql::kInstanceQuery);
    const source::Filter filter(task.include, task.exclude, mysql::is_system_schema);
    std::set<TableName> tables = tables_of(source_);
    std::erase_if(tables, [&](const TableName& table) { return !filter.accepts(table); });
    if (tables.empty()) sys::fail("the source shows this user no table of task {}", options_.task);
    for (const TableName& copy : tables_of(target_)) {
      const auto table = renames.source_of(copy);
      if (table && filter.accepts(*table) && !tables.contains(*table)) check_not_hidden(*table);
    }
    for (const TableName& table : tables) {
      if (is_one_server && renames.apply(table) == table)
        sys::fail(
            "both URLs name one server, so {} would be compared with itself; give the source first, then the "
            "target",
            table.text());
      check_table({source_, table}, {target_, renames.apply(table)});
      output_.flush();
    }
    if (unconfirmed_ > 0) {
      cli::say(
          fmt::format("task {} is behind its source and is not running, so what is marked unconfirmed may "
                      "be lag; run it, and verify again",
                      options_.task));
    }
    return differences_ == 0 && is_complete_;
  }

 private:
  // A table that only the target lists may be the target's own, or one that the source hides from this user.
  void check_not_hidden(const TableName& table) try {
    source_.query("SELECT 1 FROM " + mysql::quote_name(table.db, table.table) + " LIMIT 0");
  } catch (const mysql::Error& error) {
    if (my::is_missing_table(error)) return;
    if (error.code() != ER_TABLEACCESS_DENIED_ERROR && error.code() != ER_DBACCESS_DENIED_ERROR) throw;
    is_complete_ = false;
    cli::say(fmt::format(
        "{} was not compared, since this user may not read it on the source; grant it SELECT", table.text()));
  }

  void check_table(const ServerTable& source, const ServerTable& target) {
    for (unsigned tries = 1;; ++tries) {
      try {
        if (const auto reader = TableReader::read(source, skipped_)) {
          reader->has_key() ? compare(*reader, source, target) : compare_buckets(*reader, source, target);
        }
        return;
      } catch (const mysql::Error& error) {
        if (!is_about_definition(error)) throw;
        if (tries == kMostTries)
          return report(target.table, "", my::is_missing_table(error) ? "missing" : "columns");
        monitor_.catch_up(end_of_log(source_), [] {});
      }
    }
  }

  // Each page of the source defines a range of keys to read from the target. The first and last ranges are
  // open-ended, so that no extra row is missed.
  void compare(const TableReader& reader, const ServerTable& source, const ServerTable& target) {
    DriftDetector suspects;
    const auto suspect = [&](const RowKey& key) {
      suspects.add(key);
      if (suspects.size() >= TableReader::kPageSize)
        settle(std::exchange(suspects, {}), reader, source, target);
    };
    std::optional<RowKey> after;
    for (bool has_more = true; has_more; has_more = after.has_value()) {
      TableReader::Page wanted = reader.page(source, after, std::nullopt);
      do {
        TableReader::Page found = reader.page(target, after, wanted.last);
        for (const auto& [key, digest] : found.rows) {
          const auto partner = wanted.rows.extract(key);
          if (!partner || partner.mapped() != digest) suspect(key);
        }
        after = std::move(found.last);
      } while (after && after != wanted.last);
      for (const auto& unmatched : wanted.rows) suspect(unmatched.first);
      after = std::move(wanted.last);
    }
    settle(std::move(suspects), reader, source, target);
  }

  void compare_buckets(const TableReader& reader, const ServerTable& source, const ServerTable& target) {
    DriftDetector suspects;
    RowDigests wanted = reader.find(source, {});
    for (const auto& [bucket, digest] : reader.find(target, {})) {
      const auto partner = wanted.extract(bucket);
      if (!partner || partner.mapped() != digest) suspects.add(bucket);
    }
    for (const auto& unmatched : wanted) suspects.add(unmatched.first);
    settle(std::move(suspects), reader, source, target);
  }

  void settle(DriftDetector suspects, const TableReader& reader, const ServerTable& source,
              const ServerTable& target) {
    for (unsigned round = 1; round <= kMostRounds && suspects.size() > 0; ++round) {
      std::vector<RowDifference> found = recheck(suspects, reader, source, target);
      if (round == kMostRounds) std::ranges::move(suspects.take_unchanged(), std::back_inserter(found));
      if (!reader.has_key() && !found.empty()) return report(target.table, "", "differs");
      for (const RowDifference& difference : found) {
        report(target.table, reader.describe(difference.key), difference.kind);
      }
    }
    // The remaining rows keep changing on both sides. If each change writes the whole row, it also overwrites
    // any drift.
    if (suspects.size() == 0 || (reader.has_key() && logs_whole_rows(source_))) return;
    is_complete_ = false;
    cli::say(fmt::format("rows of {} change too fast to be compared; verify again when it is quieter",
                         source.table.text()));
  }

  // Runs one round of the DriftDetector.
  std::vector<RowDifference> recheck(DriftDetector& suspects, const TableReader& reader,
                                     const ServerTable& source, const ServerTable& target) {
    const std::vector<RowKey> keys = suspects.keys();
    const auto read_source = [&] { suspects.see_source(reader.find(source, keys)); };
    read_source();
    monitor_.catch_up(end_of_log(source_), read_source);
    const RowDigests found = reader.find(target, keys);
    read_source();
    return suspects.end_round(found);
  }

  void report(const TableName& table, std::string_view key, std::string_view kind) {
    const bool is_unconfirmed = monitor_.is_behind_and_stopped();
    output_.write(fmt::format("{}\t{}\t{}{}\n", table.text(), key.empty() ? "*" : key, kind,
                              is_unconfirmed ? "\tunconfirmed" : ""));
    ++differences_;
    unconfirmed_ += is_unconfirmed ? 1 : 0;
  }

  mysql::Connection source_;
  mysql::Connection target_;
  TaskMonitor monitor_;
  const VerifyOptions& options_;
  sys::Sink& output_;
  std::vector<source::ColumnPattern> skipped_;
  bool is_complete_ = true;
  std::uint64_t differences_ = 0;
  std::uint64_t unconfirmed_ = 0;
};

}  // namespace
}  // namespace verify

bool verify_task(const mysql::Url& source, const mysql::Url& target, const VerifyOptions& options,
                 sys::Sink& output) {
  return verify::Verifier(source, target, options, output).run();
}

}  // namespace millrace::sink

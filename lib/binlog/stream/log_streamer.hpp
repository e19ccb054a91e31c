#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "binlog/stream/event_translator.hpp"
#include "binlog/stream/transaction_assembler.hpp"
#include "mysql/bound.hpp"

namespace millrace::binlog {

using mysql::Bound;

// Makes one stream of a log, which may come in several readings: it passes over what lies before the start,
// writes what follows, and tells when the end is reached. It does not know where the events come from.
class LogStreamer {
 public:
  LogStreamer(const source::Selection& selection, SchemaProvider& schemas, source::Stage& output);

  // The stream's start record and a snapshot have been written, up to a commit at `position`.
  void continue_after_snapshot(const mysql::Position& position, const mysql::ServerVersion& server);

  // Begins a reading, whose events start at `first` and include `from`. No bound here is `now` or `snapshot`.
  void read(const mysql::Position& first, const Bound& from);
  void stop_at(const Bound& until) { until_ = until; }

  // The running server that the events come from, for the start record.
  void set_instance(std::string instance) { instance_ = std::move(instance); }

  // Files have no stored history, so the catalog needs their statements from the first on.
  void show_skipped_statements() { shows_skipped_ = true; }

  // Errors name the file and offset.
  void take(const Event& event);

  // The source has nothing to send, and this is its time.
  void idle(std::int64_t source_time);

  // Writes a commit if the position has moved past the last one.
  void mark_progress();

  // Writes the last commit and the end.
  void finish();

  bool is_done() const { return is_done_; }

  // Where another reading must resume, once the stream has started.
  bool has_started() const { return has_started_; }
  const mysql::Position& position() const { return reached_; }

  const source::Selection& selection() const { return selection_; }
  TransactionAssembler& log() { return *log_; }
  EventTranslator& translator() { return translator_; }

 private:
  // What is being passed over. `headings` is the beginning of the file that the stream starts with.
  enum class Seek : std::uint8_t { undecided, file_header, point, gtids, time, arrived };

  void decide_how_to_seek();
  void seek_point(const Event& event, EventOutcome outcome);
  void seek_gtids(EventOutcome outcome);
  void seek_time(EventOutcome outcome);
  void skip_file_header();
  void skip(EventOutcome outcome);
  void arrive();
  void start();
  void advance(EventOutcome outcome, const mysql::Position& after);
  bool lies_past_end() const;
  bool has_reached_end() const;
  bool ends_by_point() const;
  void commit();

  const source::Selection& selection_;
  SchemaProvider& schemas_;
  source::Stage& output_;
  EventTranslator translator_;
  std::optional<TransactionAssembler> log_;
  std::string instance_;
  Bound from_;
  Bound until_;
  Seek seek_ = Seek::undecided;
  mysql::Position reached_;  // Before the start, the last boundary that was passed over.
  std::int64_t time_ = 0;    // The source's, at `reached_`.
  std::int64_t committed_time_ = 0;
  bool shows_skipped_ = false;
  bool has_started_ = false;
  bool is_uncommitted_ = false;
  bool is_done_ = false;
};

}  // namespace millrace::binlog

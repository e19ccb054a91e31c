#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "batch/output/destination.hpp"
#include "batch/output/job_log.hpp"
#include "batch/output/journal.hpp"
#include "batch/stop.hpp"

namespace millrace::batch {

struct Settings;

// The files that a run writes, and that must agree whenever it is killed: the destination of the jobs'
// stdout, the job log, and the journal that ties the two together. For one thread at a time.
//
// A running job is known by its turn.
class Outputs {
 public:
  // Waits until the jobs of a killed run are gone, and mends what that run left. Refuses to resume where the
  // result would lack the output of earlier jobs.
  Outputs(const Settings& settings, const Flag& stop);

  // What earlier runs have done, if this one resumes.
  History take_history() { return std::move(history_); }

  const Destination& destination() const { return destination_; }
  Journal& journal() { return journal_; }
  bool has_log() const { return log_.has_value(); }

  // Whether a resumed run can add to this run's output, so that -k holds across the two.
  bool is_continued_on_resume() const { return !journal_path_.empty() && tracks_ && destination_.appends(); }

  void write(std::uint64_t turn, Stream stream, std::string_view bytes);

  // The job has ended, with these many bytes of stdout and stderr still to be written. finish() follows them.
  void announce(std::uint64_t turn, std::uint64_t out, std::uint64_t err, std::string_view log_line);
  void finish(std::uint64_t turn, std::string_view log_line);

  // What the job has written so far does not count, and is taken out of a file later.
  void abandon(std::uint64_t turn) { attempts_.erase(turn); }

  // Unless the run `is_complete`, the journal is kept for one that resumes.
  void close(bool is_complete);

 private:
  struct Attempt {
    std::uint64_t number = 0;
    std::uint64_t written = 0;
    Spool pieces;              // The ids of its records.
    std::uint64_t ending = 0;  // Likewise.
  };

  void open_journal(const Flag& stop);
  void read_history();
  void mend();
  Attempt& attempt(std::uint64_t turn);
  void write_untracked(Stream stream, std::string_view bytes) const;
  void record_ending(Attempt& attempt, std::uint64_t unwritten, std::string_view log_line);

  const Settings& settings_;
  std::optional<JobLog> log_;
  Destination destination_;
  Journal journal_;
  std::string journal_path_;  // Empty if the journal ends with this run.
  std::string log_directory_ = "/";
  History history_;

  bool tracks_ = false;    // Whether each write to the destination goes through the journal.
  std::string file_name_;  // Of the destination, as a Piece has it.
  std::map<std::uint64_t, Attempt> attempts_;
  std::uint64_t attempts_begun_ = 0;
};

}  // namespace millrace::batch

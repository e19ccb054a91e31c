#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "batch/output/destination.hpp"
#include "batch/resume/checkpoint.hpp"
#include "batch/resume/job_log.hpp"
#include "batch/resume/output_journal.hpp"
#include "batch/stop.hpp"
#include "sys/time/clock.hpp"

namespace millrace::batch {

struct Settings;

// The files that a run writes, and that must agree whenever it is killed: the destination of the jobs'
// stdout, the job log, and the journal and the checkpoint that tie the two together. For one thread at a
// time.
//
// A running job is known by its turn.
class OutputRecorder {
 public:
  // Waits until the jobs of a killed run are gone, and mends what that run left. Refuses to resume where the
  // result would lack the output of earlier jobs.
  OutputRecorder(const Settings& settings, const WaitableFlag& stop);

  // What earlier runs have done, if this one resumes.
  LoggedJobs take_logged_jobs() { return std::move(logged_jobs_); }

  const OutputDestination& destination() const { return destination_; }
  OutputJournal& journal() { return journal_; }
  bool has_log() const { return log_.has_value(); }

  // Whether a resumed run can add to this run's output, so that -k holds across the two.
  bool is_continued_on_resume() const { return !journal_path_.empty() && tracks_ && destination_.appends(); }

  void write(std::uint64_t turn, Stream stream, std::string_view bytes);

  // The job has ended, with these many bytes of stdout and stderr still to be written. finish() follows them.
  void announce(std::uint64_t turn, std::uint64_t out, std::uint64_t err, std::string_view log_line);

  // `held` is the record that has kept the job until its turn, if any.
  void finish(std::uint64_t turn, std::string_view log_line, std::uint64_t held = 0);

  // What the job has written so far does not count, and is taken out of a file later.
  void abandon(std::uint64_t turn);

  // The held jobs that are written from now on keep their records: see Provisional.
  void begin_provisional();

  // Whether this run has taken back what an earlier one wrote that way.
  bool has_withdrawn() const { return has_withdrawn_; }

  // `is_complete`: no job of the list is left for a run that resumes.
  void close(bool is_complete);

 private:
  struct Attempt {
    std::uint64_t number = 0;
    std::uint64_t written = 0;
    Spool pieces;              // The ids of its records.
    std::uint64_t ending = 0;  // Likewise.
  };

  void open_journal(const WaitableFlag& stop);
  void start_anew();
  void open_checkpoint();
  void resume_files();
  void roll_back(Checkpoint checkpoint);
  void refuse_if_output_is_lost() const;
  void read_logged_jobs();
  bool has_earlier_output() const;
  void repair(bool withdraws_provisional);
  bool has_only_logged_output() const { return attempts_.empty() && !has_abandoned_ && !is_provisional_; }
  void take_checkpoint(std::uint64_t boot);
  void note_finished_job();
  Attempt& attempt(std::uint64_t turn);
  void write_untracked(Stream stream, std::string_view bytes) const;
  void record_ending(Attempt& attempt, std::uint64_t unwritten, std::string_view log_line);

  const Settings& settings_;
  std::optional<JobLog> log_;
  OutputDestination destination_;
  OutputJournal journal_;
  std::string journal_path_;  // Empty if the journal ends with this run.
  CheckpointFile checkpoint_;
  std::string log_directory_ = "/";
  LoggedJobs logged_jobs_;

  bool tracks_ = false;    // Whether each write to the destination goes through the journal.
  std::string file_name_;  // Of the destination, as a Piece has it.
  std::map<std::uint64_t, Attempt> attempts_;
  std::uint64_t attempts_begun_ = 0;
  bool has_abandoned_ = false;  // Whether the file holds pieces of tries that do not count.
  bool is_provisional_ = false;
  bool has_withdrawn_ = false;
  std::optional<sys::Time> next_checkpoint_;  // From this run's first write on.
};

}  // namespace millrace::batch

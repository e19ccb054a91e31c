#include "batch/output/outputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "batch/output/recovery.hpp"
#include "batch/output/refusals.hpp"
#include "batch/output/run_files.hpp"
#include "batch/settings.hpp"
#include "cli/terminal.hpp"
#include "launch/message.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/home.hpp"
#include "sys/supervisor.hpp"

namespace millrace::batch {
namespace {

using namespace std::chrono_literals;
using Kind = Journal::Kind;
using Resuming = Settings::Resuming;

// From this size on, a piece that has been written is not kept on disk a second time.
constexpr std::size_t kLargePiece = 64 << 10;

std::optional<JobLog> open_log(const Settings& settings) {
  refuse_shared_files(settings);
  if (settings.log.empty() || settings.dry_run) return std::nullopt;
  return JobLog(settings.log);
}

// It is hidden, so that a wildcard that makes the list gives the same list after a crash.
std::string journal_path_for(const std::filesystem::path& log) {
  const std::string beside = log.parent_path() / ("." + log.filename().string() + ".journal");
  const std::optional<std::string> elsewhere = sys::state_directory();
  if (::access(log.parent_path().c_str(), W_OK) == 0 || !elsewhere) return beside;
  sys::make_directories(*elsewhere, 0700);
  return fmt::format("{}/ebatch-journal-{:016x}", *elsewhere, Identity::of(log.string()).low);
}

// A journal tells us which file to change, so in a directory such as /tmp a stranger's is not believed.
void refuse_if_foreign(int fd, const std::string& path, const std::string& log) {
  struct stat ours{};
  struct stat logs{};
  if (::fstat(fd, &ours) != 0 || ::stat(log.c_str(), &logs) != 0) sys::fail_errno("examine {}", path);
  if (ours.st_uid != ::geteuid() && ours.st_uid != logs.st_uid && (private_mode(path) & S_IWGRP) == 0)
    sys::fail("{} belongs to another user: resume as that user, or name another log", path);
}

// Every supervisor of a run holds this lock until its job's processes are gone.
void await_jobs_of_killed_run(int journal, const std::string& path, const Flag& stop) {
  constexpr int kQuietRounds = 500;
  for (int round = 1; !sys::try_lock(journal, path); ++round) {
    if (round == kQuietRounds) cli::say("waiting for the jobs of a killed run, which still hold " + path);
    if (!stop.sleep(10ms)) throw Stopped{};
  }
  sys::Supervisor::hold_in_all(journal);
}

}  // namespace

Outputs::Outputs(const Settings& settings, const Flag& stop)
    : settings_(settings), log_(open_log(settings)), destination_(settings.dry_run ? "" : settings.output) {
  const bool resumes = settings.resuming != Resuming::no;
  if (resumes || settings.appends_to_log) history_ = History::read(settings.log);
  const bool starts_anew = history_.whole_size == 0;
  open_journal(stop);
  if (!log_) {
    if (!starts_anew) read_history();
    destination_.clear();
  } else if (starts_anew) {
    // The header comes last. A run that finds it can rely on the rest being this log's own.
    log_->clear();
    for (const Journal::Record& record : journal_.live_records()) journal_.release(record.id);
    destination_.clear();
    log_->begin(0);
  } else {
    log_->begin(history_.whole_size);
    if (!journal_.empty()) {
      mend();
      history_ = History::read(settings.log);
    }
    read_history();
    try {
      if (resumes && !settings.rest_only) refuse_if_output_is_lost(settings, destination_, history_);
    } catch (const sys::Error&) {
      close(false);
      throw;
    }
  }

  // Lines that were printed as they came are never taken out of a file that > has opened, which may be the
  // only record of an interrupted run.
  const bool is_grouped = settings.buffering == Buffering::job;
  tracks_ = destination_.is_file() && !settings.dry_run &&
            (journal_path_.empty() ? !settings.output.empty() && !is_grouped
                                   : destination_.appends() || is_grouped);
  if (tracks_)
    file_name_ = std::filesystem::path(destination_.absolute_path()).lexically_relative(log_directory_);
}

void Outputs::open_journal(const Flag& stop) {
  if (log_ ? !log_->can_resume() : history_.whole_size == 0) return;
  const std::filesystem::path log = std::filesystem::canonical(settings_.log);
  const std::string path = journal_path_for(log);
  if (!log_ && !sys::exists(path)) return;
  sys::UniqueFd file =
      sys::open_file(path, O_NOFOLLOW | (log_ ? O_RDWR | O_CREAT : O_RDONLY), private_mode(path));
  refuse_if_foreign(file.get(), path, log);
  if (log_) await_jobs_of_killed_run(file.get(), path, stop);
  journal_ = Journal(std::move(file), path);
  if (log_) journal_path_ = path;
  log_directory_ = log.parent_path();
}

// Adds the held jobs, which are finished although they are not in the log yet.
void Outputs::read_history() {
  for (const Journal::Record& record : journal_.live_records()) {
    if (record.kind != Kind::held) continue;
    const bool is_used = settings_.resuming != Resuming::no &&
                         history_.add_held(launch::decode<Held>(record.fields).log_line, record.id,
                                           settings_.resuming == Resuming::unfinished);
    if (!is_used && log_) journal_.release(record.id);
  }
}

void Outputs::mend() {
  try {
    recover(journal_, journal_path_.empty() ? nullptr : &*log_, log_directory_);
  } catch (const sys::SystemError& error) {
    if (journal_path_.empty()) throw;
    sys::fail(
        "cannot take back what unfinished jobs wrote: {}. Mend that, or remove {} to go on with it in the "
        "file",
        error.what(), journal_path_);
  }
  if (destination_.is_file()) destination_.seek_to_end();
}

Outputs::Attempt& Outputs::attempt(std::uint64_t turn) {
  Attempt& attempt = attempts_[turn];
  if (attempt.number == 0) attempt.number = ++attempts_begun_;
  return attempt;
}

void Outputs::write(std::uint64_t turn, Stream stream, std::string_view bytes) {
  if (!tracks_ || (stream == Stream::err && !destination_.is_stderr())) return write_untracked(stream, bytes);
  Attempt& writer = attempt(turn);
  const Piece piece{writer.number, file_name_, destination_.size()};
  const std::uint64_t id = journal_.append(Kind::piece, launch::encode(piece),
                                           [&](const Spool::Reader& reader) { reader(bytes); });
  writer.pieces.append_record(launch::encode(id));
  write_untracked(stream, bytes);
  writer.written += bytes.size();
  if (bytes.size() >= kLargePiece && destination_.size() == piece.offset + bytes.size())
    journal_.drop_payload(id);
}

void Outputs::write_untracked(Stream stream, std::string_view bytes) const try {
  if (stream == Stream::out) return destination_.write(bytes);
  sys::write_all(STDERR_FILENO, bytes, "standard error");
} catch (const sys::SystemError& error) {
  if (error.code() == EPIPE) throw sys::ClosedOutput();
  throw;
}

// With its ending in the journal ahead of its last write, a job need not run again after a kill just behind
// that write. That is not possible while some of its stderr has yet to go elsewhere.
void Outputs::announce(std::uint64_t turn, std::uint64_t out, std::uint64_t err, std::string_view log_line) {
  if (tracks_ && out + err > 0 && (err == 0 || destination_.is_stderr()))
    record_ending(attempt(turn), out + err, log_line);
}

void Outputs::record_ending(Attempt& attempt, std::uint64_t unwritten, std::string_view log_line) {
  const Ending ending{attempt.number, attempt.written + unwritten, std::string(log_line)};
  attempt.ending = journal_.append(Kind::ending, launch::encode(ending), [](const Spool::Reader&) {});
}

void Outputs::finish(std::uint64_t turn, std::string_view log_line) {
  auto found = attempts_.extract(turn);
  if (found && found.mapped().ending == 0) record_ending(found.mapped(), 0, log_line);
  if (log_) log_->append(log_line);
  if (!found) return;
  const Attempt& done = found.mapped();
  for (std::uint64_t at = 0; at < done.pieces.size();)
    journal_.release(launch::decode<std::uint64_t>(done.pieces.read_record(at)));
  journal_.release(done.ending);
}

void Outputs::close(bool is_complete) {
  // What an interrupted job printed as it came stays to be read until a run resumes.
  if (tracks_ && (is_complete || settings_.buffering == Buffering::job)) mend();
  // The output goes to disk first, so that the log does not tell of jobs whose output a power loss takes.
  if (tracks_ && log_ && attempts_begun_ > 0) sys::sync_file(destination_.fd(), destination_.name());
  destination_.close();
  if (!journal_path_.empty() && (is_complete || journal_.empty()) && ::unlink(journal_path_.c_str()) != 0 &&
      errno != ENOENT) {
    sys::fail_errno("remove {}", journal_path_);
  }
  if (log_) log_->close();
}

}  // namespace millrace::batch

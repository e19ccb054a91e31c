#include "batch/resume/job_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "batch/input/jobs.hpp"
#include "batch/resume/run_files.hpp"
#include "cli/terminal.hpp"
#include "sys/error.hpp"
#include "sys/io/files.hpp"
#include "sys/text/text.hpp"

namespace millrace::batch {
namespace {

constexpr std::string_view kHeader =
    "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n";
constexpr std::string_view kMark = " # job ";
constexpr std::string_view kRowsMark = " # rows ";
constexpr std::size_t kMarkSize = kMark.size() + 32;

enum Column { kSeq, kReceive = 5, kExitval, kSignal, kCommand };

JobDigest hash(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

double seconds(sys::Duration duration) { return std::chrono::duration<double>(duration).count(); }

std::string to_hex(JobDigest digest) { return fmt::format("{:016x}{:016x}", digest.high, digest.low); }

std::optional<std::uint64_t> from_hex(std::string_view digits) {
  std::uint64_t number = 0;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, number, 16).ptr == end ? std::optional(number) : std::nullopt;
}

// Replaces newlines with NULs, as GNU parallel does. No command contains a NUL.
std::string on_one_line(std::string command) {
  std::ranges::replace(command, '\n', '\0');
  return command;
}

// The rows that the comment at the end of a command lists, if there is such a comment.
std::vector<LoggedJobs::Entry> listed_rows(std::string_view command, std::size_t line) {
  const std::size_t mark = command.rfind(kRowsMark);
  if (mark == std::string::npos) return {};
  std::vector<LoggedJobs::Entry> rows;
  for (const std::string_view word : sys::split(command.substr(mark + kRowsMark.size()), ' ')) {
    const std::size_t colon = word.find(':');
    if (colon == std::string::npos || word.size() != colon + 33) return {};
    const auto seq = sys::to_number<std::uint64_t>(word.substr(0, colon));
    const auto high = from_hex(word.substr(colon + 1, 16));
    const auto low = from_hex(word.substr(colon + 17));
    if (!seq || !high || !low) return {};
    rows.push_back({{*high, *low}, *seq, line});
  }
  return rows;
}

struct Columns {
  LoggedJobs::Line line;
  std::uint64_t received = 0;
  std::string_view command;
};

std::optional<Columns> parse_line(std::string_view line) {
  const auto columns = sys::split(line, '\t');
  if (columns.size() <= kCommand) return std::nullopt;
  const auto seq = sys::to_number<std::uint64_t>(columns[kSeq]);
  const auto exit_code = sys::to_number<int>(columns[kExitval]);
  const auto signal = sys::to_number<int>(columns[kSignal]);
  if (!seq || !exit_code || !signal) return std::nullopt;
  return Columns{{*seq, *exit_code != 0 || *signal != 0},
                 sys::to_number<std::uint64_t>(columns[kReceive]).value_or(0),
                 {columns[kCommand].data(), line.data() + line.size()}};
}

void add_line(LoggedJobs& logged_jobs, const Columns& columns) {
  const std::size_t line = logged_jobs.lines.size();
  logged_jobs.lines.push_back(columns.line);
  logged_jobs.jobs.push_back({JobDigest::of(columns.command), columns.line.seq, line});
  const std::vector<LoggedJobs::Entry> rows = listed_rows(columns.command, line);
  logged_jobs.rows.insert(logged_jobs.rows.end(), rows.begin(), rows.end());
  if (!rows.empty()) ++logged_jobs.lines_with_rows;
}

bool is_same_file(const struct stat& file, int fd) {
  struct stat other{};
  return ::fstat(fd, &other) == 0 && other.st_dev == file.st_dev && other.st_ino == file.st_ino;
}

class JobLogReader {
 public:
  JobLogReader(const std::string& path, const std::function<void(std::string_view)>& observe)
      : path_(path), observe_(observe) {}

  LoggedJobs read(int fd) {
    std::string held;
    char block[1 << 16];
    while (const std::size_t size = sys::read_some(fd, block, path_)) {
      std::size_t used = 0;
      const std::size_t searched = held.size();
      held.append(block, size);
      for (std::size_t end = held.find('\n', searched); end != std::string::npos;
           end = held.find('\n', used)) {
        take_line(std::string_view(held).substr(used, end - used));
        used = end + 1;
      }
      logged_jobs_.whole_size += used;
      held.erase(0, used);
      // A power loss can leave zeros where the last writes should be.
      if (lines_ == 0 && !kHeader.starts_with(held.c_str())) refuse();
    }
    return std::move(logged_jobs_);
  }

 private:
  void take_line(std::string_view line) {
    if (++lines_ == 1) {
      if (line.starts_with(sys::kByteOrderMark)) line.remove_prefix(sys::kByteOrderMark.size());
      if (sys::trim(line) != sys::trim(kHeader)) refuse();
      has_crlf_ = line.ends_with('\r');
      return;
    }
    if (has_crlf_ && line.ends_with('\r')) line.remove_suffix(1);
    if (const std::optional<Columns> columns = parse_line(line)) {
      add_line(logged_jobs_, *columns);
      ++logged_jobs_.job_count;
      logged_jobs_.printed += columns->received;
      if (observe_) observe_(line);
      return;
    }
    if (sys::trim(line).empty() || line == sys::trim(kHeader)) return;
    if (std::exchange(reported_damage_, true)) return;
    cli::say(fmt::format("{}, line {}: not an entry; the jobs of such lines run again", path_, lines_));
  }

  [[noreturn]] void refuse() const {
    sys::fail("{} is not a job log, or is of a newer format: its first line is not the header", path_);
  }

  const std::string& path_;
  const std::function<void(std::string_view)>& observe_;
  LoggedJobs logged_jobs_;
  std::uint64_t lines_ = 0;
  bool has_crlf_ = false;
  bool reported_damage_ = false;
};

}  // namespace

JobDigest JobDigest::of(std::string_view logged_command) {
  const std::string_view tail =
      logged_command.substr(logged_command.size() - std::min(logged_command.size(), kMarkSize));
  const bool is_marked = tail.size() == kMarkSize && tail.starts_with(kMark) &&
                         tail.find_first_not_of("0123456789abcdef", kMark.size()) == std::string::npos;
  return hash(is_marked ? tail : logged_command);
}

std::string logged_command(const CommandTemplate& command, const Job& job, unsigned slot) {
  std::string text = on_one_line(command.expand(job.arguments, job.seq, slot));
  // If the command itself ends like one of our comments, a real one is added, so that it cannot be taken for
  // another job.
  if (command.identifies(job.arguments) && listed_rows(text, 0).empty()) return text;
  std::string parts = command.text();
  for (const std::string& argument : job.arguments) parts.append(1, '\0').append(argument);
  return text.append(kMark).append(to_hex(hash(parts)));
}

std::string logged_command_with_rows(const CommandTemplate& command, const Job& job, unsigned slot) {
  std::string text = on_one_line(command.expand(job.arguments, job.seq, slot)).append(kRowsMark);
  for (const Job& row : rows_of_job(job))
    text += fmt::format("{}:{} ", row.logged_seq, to_hex(JobDigest::of(logged_command(command, row, 1))));
  text.pop_back();
  return text;
}

std::string log_line(std::uint64_t seq, const Outcome& outcome, ByteCounts byte_counts,
                     std::string_view command) {
  return fmt::format("{}\t{}\t{:.3f}\t{:10.3f}\t{}\t{}\t{}\t{}\t{}\n", seq, outcome.host,
                     seconds(outcome.started), seconds(outcome.runtime), byte_counts.sent,
                     byte_counts.received, outcome.exit_code, outcome.signal, command);
}

LoggedJobs LoggedJobs::read(const std::string& path, const std::function<void(std::string_view)>& observe) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 && errno == ENOENT) return {};
  const sys::UniqueFd file = sys::open_file(path, O_RDONLY | O_NONBLOCK);
  if (!S_ISREG(status.st_mode)) sys::fail("cannot go on with the job log {}: it is not a regular file", path);
  return JobLogReader(path, observe).read(file.get());
}

bool LoggedJobs::add_held(std::string_view log_line, std::uint64_t record, bool even_if_failed) {
  const std::optional<Columns> columns = parse_line(log_line.substr(0, log_line.size() - 1));
  if (!columns || (columns->line.failed && !even_if_failed)) return false;
  held.emplace(lines.size(), record);
  add_line(*this, *columns);
  return true;
}

JobLog::JobLog(std::string path) : path_(std::move(path)) {
  if (path_ == "-") return;
  file_ = sys::open_file(path_, O_WRONLY | O_CREAT | O_APPEND, private_mode(path_));
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0) sys::fail_errno("examine {}", path_);
  is_regular_ = S_ISREG(status.st_mode);
  can_resume_ = is_regular_ && status.st_nlink > 0 && !is_same_file(status, STDOUT_FILENO) &&
                !is_same_file(status, STDERR_FILENO);
  if (is_regular_) lock_for_run(file_.get(), "the job log " + path_);
}

void JobLog::clear() {
  if (can_resume_ && size() > 0) sys::truncate_file(file_.get(), 0, path_);
}

void JobLog::begin(std::uint64_t kept) {
  if (kept == 0) return append(kHeader);
  if (size() > kept) sys::truncate_file(file_.get(), kept, path_);
}

void JobLog::append(std::string_view line) {
  sys::write_all(file_ ? file_.get() : STDOUT_FILENO, line,
                 file_ ? std::string_view(path_) : "standard output");
}

void JobLog::sync() const {
  if (is_regular_) sys::sync_file(file_.get(), path_);
}

void JobLog::close() {
  sync();
  if (file_) file_.close(path_);
}

}  // namespace millrace::batch

#include "batch/output/job_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <thread>

#include "cli/terminal.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace millrace::batch {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kHeader =
    "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n";
constexpr std::string_view kMark = " # job ";
constexpr std::size_t kMarkSize = kMark.size() + 32;
constexpr std::size_t kNone = std::string_view::npos;

enum Column { kSeq, kReceive = 5, kExitval, kSignal, kCommand };

Identity hash(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

double seconds(sys::Duration duration) { return std::chrono::duration<double>(duration).count(); }

bool add_entry(History& history, std::string_view line) {
  const auto columns = sys::split(line, '\t');
  if (columns.size() <= kCommand) return false;
  const auto seq = sys::to_number<std::uint64_t>(columns[kSeq]);
  const auto exit_code = sys::to_number<int>(columns[kExitval]);
  const auto signal = sys::to_number<int>(columns[kSignal]);
  if (!seq || !exit_code || !signal) return false;
  const std::string_view command(columns[kCommand].data(), line.data() + line.size());
  history.entries.push_back({Identity::of(command), *seq, *exit_code != 0 || *signal != 0});
  history.had_output |= columns[kReceive] != "0";
  return true;
}

class HistoryReader {
 public:
  explicit HistoryReader(const std::string& path) : path_(path) {}

  History read(int fd) {
    std::string held;
    char block[1 << 16];
    while (const std::size_t size = sys::read_some(fd, block, path_)) {
      std::size_t used = 0;
      const std::size_t searched = held.size();
      held.append(block, size);
      for (std::size_t end = held.find('\n', searched); end != kNone; end = held.find('\n', used)) {
        take_line(std::string_view(held).substr(used, end - used));
        used = end + 1;
      }
      history_.whole_size += used;
      held.erase(0, used);
      // A power loss can leave zeros where the last writes should be.
      if (lines_ == 0 && !kHeader.starts_with(held.c_str())) refuse();
    }
    return std::move(history_);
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
    if (add_entry(history_, line) || sys::trim(line).empty() || line == sys::trim(kHeader)) return;
    if (std::exchange(reported_damage_, true)) return;
    cli::say(fmt::format("{}, line {}: not an entry; the jobs of such lines run again", path_, lines_));
  }

  [[noreturn]] void refuse() const {
    sys::fail("{} is not a job log, or is of a newer format: its first line is not the header", path_);
  }

  const std::string& path_;
  History history_;
  std::uint64_t lines_ = 0;
  bool has_crlf_ = false;
  bool reported_damage_ = false;
};

}  // namespace

Identity Identity::of(std::string_view logged_command) {
  const std::string_view tail =
      logged_command.substr(logged_command.size() - std::min(logged_command.size(), kMarkSize));
  const bool is_marked = tail.size() == kMarkSize && tail.starts_with(kMark) &&
                         tail.find_first_not_of("0123456789abcdef", kMark.size()) == kNone;
  return hash(is_marked ? tail : logged_command);
}

std::string logged_command(const Template& command, const Job& job, unsigned slot) {
  std::string text = command.expand(job.arguments, job.seq, slot);
  std::ranges::replace(text, '\n', '\0');  // As GNU parallel does. No command holds a NUL of its own.
  if (command.identifies(job.arguments)) return text;
  std::string parts = command.text();
  for (const std::string& argument : job.arguments) parts.append(1, '\0').append(argument);
  const Identity identity = hash(parts);
  return fmt::format("{}{}{:016x}{:016x}", text, kMark, identity.high, identity.low);
}

std::string log_line(std::uint64_t seq, const Outcome& outcome, Traffic traffic, std::string_view command) {
  return fmt::format("{}\t{}\t{:.3f}\t{:10.3f}\t{}\t{}\t{}\t{}\t{}\n", seq, outcome.host,
                     seconds(outcome.started), seconds(outcome.runtime), traffic.sent, traffic.received,
                     outcome.exit_code, outcome.signal, command);
}

History History::read(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 && errno == ENOENT) return {};
  const sys::UniqueFd file = sys::open_file(path, O_RDONLY | O_NONBLOCK);
  if (!S_ISREG(status.st_mode)) sys::fail("cannot go on with the job log {}: it is not a regular file", path);
  return HistoryReader(path).read(file.get());
}

JobLog::JobLog(std::string path) : path_(std::move(path)) {
  if (path_ == "-") return;
  file_ = sys::open_file(path_, O_WRONLY | O_CREAT | O_APPEND);
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0) sys::fail_errno("examine {}", path_);
  is_regular_ = S_ISREG(status.st_mode);
  // A run that was just killed may need a moment to let go.
  for (int tries = 1; is_regular_ && !sys::try_lock(file_.get(), path_); ++tries) {
    if (tries == 10)
      sys::fail("the job log {} is in use by another run: wait for it, or name another", path_);
    std::this_thread::sleep_for(20ms);
  }
}

void JobLog::begin(std::uint64_t kept) {
  if (is_regular_ && sys::file_size(file_.get(), path_) > kept) sys::truncate_file(file_.get(), kept, path_);
  if (kept == 0) append(kHeader);
}

void JobLog::append(std::string_view line) {
  sys::write_all(file_ ? file_.get() : STDOUT_FILENO, line,
                 file_ ? std::string_view(path_) : "standard output");
}

void JobLog::close() {
  if (is_regular_) sys::sync_file(file_.get(), path_);
  if (file_) file_.close(path_);
}

}  // namespace millrace::batch

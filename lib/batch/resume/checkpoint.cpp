#include "batch/resume/checkpoint.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <sstream>

#include "batch/resume/run_files.hpp"
#include "sys/error.hpp"
#include "sys/io/files.hpp"

namespace millrace::batch {

constexpr std::string_view kCheckpointVersionLine = "millrace ebatch checkpoint 1\n";

std::uint64_t Checkpoint::this_boot() {
  static const std::string id = sys::read_file("/proc/sys/kernel/random/boot_id");
  return XXH3_64bits(id.data(), id.size());
}

std::string Checkpoint::encode() const {
  return fmt::format("{}{:016x} {:016x} {:016x} {:016x} {:016x} {:016x}\n", kCheckpointVersionLine, log_size,
                     synced.size, synced.hash, latest.size, latest.hash, boot);
}

std::optional<Checkpoint> Checkpoint::decode(std::string_view text, const std::string& path) {
  if (text.find_first_not_of('\0') == std::string_view::npos) return std::nullopt;
  Checkpoint checkpoint;
  std::istringstream(std::string(text.substr(text.find('\n') + 1))) >> std::hex >> checkpoint.log_size >>
      checkpoint.synced.size >> checkpoint.synced.hash >> checkpoint.latest.size >> checkpoint.latest.hash >>
      checkpoint.boot;
  if (checkpoint.encode() != text)
    sys::fail("{} is damaged, or is of a newer format: remove it to go on without checking the output", path);
  return checkpoint;
}

CheckpointFile::CheckpointFile(std::string path, const std::string& log, bool starts_anew)
    : path_(std::move(path)) {
  if (!sys::exists(path_)) return;
  if (starts_anew || ::access(path_.c_str(), R_OK | W_OK) != 0 || is_foreign(path_, log)) {
    if (::unlink(path_.c_str()) != 0) path_.clear();
    return;
  }
  file_ = sys::open_file(path_, O_RDWR | O_NOFOLLOW);
  value_ = Checkpoint::decode(sys::read_file(path_, sys::kSettingsMegabytes), path_);
}

void CheckpointFile::write(const Checkpoint& checkpoint) {
  value_ = checkpoint;
  if (path_.empty()) return;
  if (!file_) {
    file_ = sys::open_file(path_, O_RDWR | O_CREAT | O_EXCL, private_mode(path_));
    sys::sync_directory(sys::parent_directory(path_));
  }
  if (::lseek(file_.get(), 0, SEEK_SET) != 0) sys::fail_errno("seek in {}", path_);
  sys::write_all(file_.get(), checkpoint.encode(), path_);
}

void CheckpointFile::write_and_sync(const Checkpoint& checkpoint) {
  write(checkpoint);
  if (file_) sys::sync_file(file_.get(), path_);
}

}  // namespace millrace::batch

#include "batch/output/destination.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>

#include "batch/resume/run_files.hpp"
#include "sys/error.hpp"
#include "sys/io/files.hpp"

namespace millrace::batch {
namespace {

std::string link_to(int fd) { return fmt::format("/proc/self/fd/{}", fd); }

}  // namespace

OutputDestination::OutputDestination(const std::string& path)
    : name_(path.empty() ? "standard output" : path),
      opened_(path.empty() ? sys::UniqueFd() : sys::open_file(path, O_WRONLY | O_CREAT | O_APPEND)),
      fd_(opened_ ? opened_.get() : STDOUT_FILENO) {
  struct stat status{};
  struct stat errors{};
  if (::fstat(fd_, &status) != 0) return;  // The first write will report the error.
  is_terminal_ = S_ISCHR(status.st_mode) && ::isatty(fd_) == 1;
  is_pipe_ = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
  is_stderr_ = ::fstat(STDERR_FILENO, &errors) == 0 && errors.st_dev == status.st_dev &&
               errors.st_ino == status.st_ino;
  if (!S_ISREG(status.st_mode)) return;
  appends_ = (::fcntl(fd_, F_GETFL) & O_APPEND) != 0;
  is_file_ = status.st_nlink > 0 && (appends_ || ::lseek(fd_, 0, SEEK_CUR) >= status.st_size);
  reader_ = sys::UniqueFd(::open(link_to(fd_).c_str(), O_RDONLY | O_CLOEXEC));
  if (opened_) lock_for_run(fd_, "the output file " + path);
}

std::string OutputDestination::absolute_path() const { return std::filesystem::read_symlink(link_to(fd_)); }

void OutputDestination::seek_to_end() const {
  if (::lseek(fd_, 0, SEEK_END) < 0) sys::fail_errno("seek in {}", name_);
}

std::uint64_t OutputDestination::hash_before(std::uint64_t end) const {
  if (!reader_) return 0;
  char bytes[4096];
  const std::size_t wanted = std::min<std::uint64_t>(end, sizeof bytes);
  return XXH3_64bits(bytes, sys::read_at(reader_.get(), {bytes, wanted}, end - wanted, name_));
}

FileFingerprint OutputDestination::fingerprint() const {
  const std::uint64_t end = size();
  return {end, hash_before(end)};
}

bool OutputDestination::starts_as(const FileFingerprint& earlier) const {
  return size() >= earlier.size &&
         (!reader_ || earlier.hash == 0 || hash_before(earlier.size) == earlier.hash);
}

void OutputDestination::clear() const {
  if (opened_ && is_file_ && size() > 0) sys::truncate_file(fd_, 0, name_);
}

void OutputDestination::write(std::string_view bytes) const { sys::write_all(fd_, bytes, name_); }

void OutputDestination::close() {
  if (opened_) opened_.close(name_);
}

}  // namespace millrace::batch

#include "sys/io/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "sys/error.hpp"
#include "sys/io/files.hpp"
#include "sys/process/host.hpp"

namespace millrace::sys {

constexpr std::string_view kDraftPrefix = ".millrace-draft-";

// The draft's name is random because a process id is not unique on a shared file system.
AtomicFile::AtomicFile(std::string path, mode_t mode)
    : path_(std::move(path)),
      draft_path_(fmt::format("{}/{}{:016x}", parent_directory(path_), kDraftPrefix, random_bits())),
      file_(::open(draft_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)) {
  if (!file_) fail_errno("create {}", path_);
}

AtomicFile::~AtomicFile() {
  if (!draft_path_.empty()) ::unlink(draft_path_.c_str());
}

void AtomicFile::write(std::string_view bytes) { write_all(fd(), bytes, path_); }

void AtomicFile::commit(Survives survives) {
  if (survives == Survives::power_loss) sync_file(fd(), path_);
  file_.close(path_);
  if (std::rename(draft_path_.c_str(), path_.c_str()) != 0) fail_errno("create {}", path_);
  draft_path_.clear();
  if (survives == Survives::power_loss) sync_directory(parent_directory(path_));
}

bool AtomicFile::is_draft(std::string_view file_name) { return file_name.starts_with(kDraftPrefix); }

}  // namespace millrace::sys

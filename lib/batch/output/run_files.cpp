#include "batch/output/run_files.hpp"

#include <sys/stat.h>

#include <chrono>
#include <thread>

#include "sys/error.hpp"
#include "sys/files.hpp"

namespace millrace::batch {

mode_t private_mode(const std::string& path) {
  constexpr mode_t kForGroup = S_ISGID | S_IWGRP;
  struct stat directory{};
  const bool is_shared = ::stat(sys::parent_directory(path).c_str(), &directory) == 0 &&
                         (directory.st_mode & kForGroup) == kForGroup;
  return is_shared ? 0660 : 0600;
}

// A run that was just killed may need a moment to let go.
void lock_for_run(int fd, const std::string& what) {
  for (int tries = 1; !sys::try_lock(fd, what); ++tries) {
    if (tries == 25) sys::fail("{} is in use by another run: wait for it, or name another", what);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace millrace::batch

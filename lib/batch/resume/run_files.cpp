#include "batch/resume/run_files.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cerrno>
#include <chrono>
#include <climits>
#include <filesystem>
#include <optional>

#include "sys/error.hpp"
#include "sys/io/files.hpp"
#include "sys/io/permissions.hpp"
#include "sys/process/home.hpp"
#include "sys/time/keep_trying.hpp"

namespace millrace::batch {
namespace {

// A service's account often has no home that it may write to.
std::string own_directory() {
  if (const std::optional<std::string> state = sys::state_directory()) {
    try {
      sys::make_directories(*state, 0700);
      return *state;
    } catch (const sys::SystemError& error) {
      if (error.code() != EACCES && error.code() != EROFS && error.code() != EEXIST) throw;
    }
  }
  return "/var/tmp";
}

}  // namespace

mode_t private_mode(const std::string& path) {
  struct stat directory{};
  const bool is_shared = ::stat(sys::parent_directory(path).c_str(), &directory) == 0 &&
                         sys::is_group_directory(directory.st_mode);
  return is_shared ? 0660 : 0600;
}

std::string companion_path(const std::string& log, std::string_view kind) {
  const std::filesystem::path directory = sys::parent_directory(log);
  const std::string hidden = fmt::format(".{}.{}", std::filesystem::path(log).filename().string(), kind);
  if (hidden.size() <= NAME_MAX && ::access(directory.c_str(), W_OK) == 0) return directory / hidden;
  return fmt::format("{}/ebatch-{}-{:016x}", own_directory(), kind, XXH3_64bits(log.data(), log.size()));
}

bool is_foreign(const std::string& companion, const std::string& log) {
  struct stat own{};
  struct stat logs{};
  if (::lstat(companion.c_str(), &own) != 0 || ::stat(log.c_str(), &logs) != 0)
    sys::fail_errno("examine {}", companion);
  return own.st_uid != ::geteuid() && own.st_uid != logs.st_uid && (private_mode(companion) & S_IWGRP) == 0;
}

void lock_for_run(int fd, const std::string& what) {
  if (!sys::keep_trying(std::chrono::milliseconds(500), [&] { return sys::try_lock(fd, what); }))
    sys::fail("{} is in use by another run: wait for it, or name another", what);
}

}  // namespace millrace::batch

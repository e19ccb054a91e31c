#pragma once

#include <sys/types.h>

#include <string>

#include "sys/io/fd.hpp"

namespace millrace::sys {

// The size limit for configuration files.
inline constexpr std::size_t kSettingsMegabytes = 1;

// Refuses a file of more than `most_megabytes`.
std::string read_file(const std::string& path, std::size_t most_megabytes = 4096);

// Returns false only if the path does not exist. Any other failure, such as a missing permission, throws.
bool exists(const std::string& path);

void rename_file(const std::string& from, const std::string& to);
void truncate_file(int fd, std::uint64_t size, std::string_view name);

// Both take an exclusive flock, which lasts until the file is closed. lock_file() waits for the lock, and
// try_lock() returns false if it is taken.
void lock_file(int fd, std::string_view name);
bool try_lock(int fd, std::string_view name);

// Returns the directory that holds `path`, which is "." for a bare name.
std::string parent_directory(const std::string& path);

// Creates `path` and its missing parents. Existing directories keep their mode.
void make_directories(const std::string& path, mode_t mode = 0777);

// Makes the creations, renames and removals in a directory survive a power loss.
void sync_directory(const std::string& path);

// Returns $TMPDIR, or else /var/tmp, since spill files can be large and /tmp is often held in memory.
std::string spill_directory();

// Creates a file with no name, so that not even kill -9 leaves it behind.
UniqueFd anonymous_file(const std::string& directory = spill_directory());

}  // namespace millrace::sys

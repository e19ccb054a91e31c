// An offset is too short for both a record and an id, so a holder locks two bytes: one at its id, and one at
// the record's hash followed by the upper half of the id.

#include "govern/holder_locks.hpp"

#include <fcntl.h>

#include <algorithm>

#include "govern/format.hpp"
#include "sys/host.hpp"

namespace millrace::govern {
namespace {

constexpr int kHalfBits = 30;
constexpr off_t kHalf = off_t{1} << kHalfBits;
constexpr off_t kFirstIdByte = off_t{1} << 62;

off_t first_byte_of(const std::string& path) {
  return static_cast<off_t>(checksum_of(path) >> (kHalfBits + 2)) << kHalfBits;
}

flock request_for(short type, off_t start, off_t length) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
}

// A sandbox may hide "/", and the store's directory may have been removed.
std::vector<sys::UniqueFd> open_directories(const std::string& store) {
  std::vector<sys::UniqueFd> directories;
  for (const char* path : {store.c_str(), "/"}) {
    sys::UniqueFd directory(::open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!directory && errno != EACCES && errno != ENOENT) sys::fail_errno("open {}", path);
    if (directory) directories.push_back(std::move(directory));
  }
  return directories;
}

// The kernel names one lock of a range, so the parts on both sides of it are searched in turn.
std::vector<off_t> locked_bytes(int directory, off_t first) {
  std::vector<off_t> bytes;
  for (std::vector<std::pair<off_t, off_t>> ranges{{first, first + kHalf}}; !ranges.empty();) {
    const auto [from, to] = ranges.back();
    ranges.pop_back();
    if (from == to) continue;
    flock found = request_for(F_WRLCK, from, to - from);
    if (::fcntl(directory, F_OFD_GETLK, &found) != 0) sys::fail_errno("examine the locks on a directory");
    if (found.l_type == F_UNLCK || found.l_len != 1) continue;
    bytes.push_back(found.l_start);
    ranges.emplace_back(from, found.l_start);
    ranges.emplace_back(found.l_start + 1, to);
  }
  return bytes;
}

}  // namespace

HolderLocks::HolderLocks(const std::string& directory, std::span<const std::string> records, std::uint64_t id)
    : directories_(open_directories(directory)) {
  std::vector<off_t> bytes{kFirstIdByte + static_cast<off_t>(id)};
  for (const std::string& record : records)
    bytes.push_back(first_byte_of(directory + '/' + record) + static_cast<off_t>(id >> kHalfBits));
  for (const sys::UniqueFd& fd : directories_) {
    for (const off_t byte : bytes) {
      flock request = request_for(F_RDLCK, byte, 1);
      if (::fcntl(fd.get(), F_OFD_SETLK, &request) != 0) sys::fail_errno("lock {}", directory);
    }
  }
}

// Closing is not enough, since a supervisor keeps its copies of the descriptors until its next command.
HolderLocks::~HolderLocks() {
  for (const sys::UniqueFd& fd : directories_) {
    flock all = request_for(F_UNLCK, 0, 0);
    ::fcntl(fd.get(), F_OFD_SETLK, &all);
  }
}

std::uint64_t new_holder_id() { return sys::random_bits() >> (64 - 2 * kHalfBits); }

std::vector<std::uint64_t> find_lock_holders(const std::string& directory, const std::string& record) {
  std::vector<std::uint64_t> ids;
  const off_t first = first_byte_of(directory + '/' + record);
  for (const sys::UniqueFd& fd : open_directories(directory)) {
    for (const off_t byte : locked_bytes(fd.get(), first)) {
      const auto upper_half = static_cast<std::uint64_t>(byte - first);
      if (std::ranges::any_of(ids, [&](std::uint64_t id) { return id >> kHalfBits == upper_half; })) continue;
      for (const off_t id_byte : locked_bytes(fd.get(), kFirstIdByte + (byte - first) * kHalf))
        ids.push_back(static_cast<std::uint64_t>(id_byte - kFirstIdByte));
    }
  }
  return ids;
}

}  // namespace millrace::govern

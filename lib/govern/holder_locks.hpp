#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sys/fd.hpp"

// A cleaner may remove the files of a directory store while a command holds a slot. So each holder also takes
// read locks on bytes of the store's directory and of "/", which stay in the kernel whatever is removed. The
// directory is what containers with a shared volume have in common, and "/" outlasts the directory.
namespace millrace::govern {

// Shows that a holder has a part in some records, until the destructor or the death of all who have the
// descriptors.
class HolderLocks {
 public:
  // `directory` is a real path, and `records` are names of files in it.
  HolderLocks(const std::string& directory, std::span<const std::string> records, std::uint64_t id);
  HolderLocks(const HolderLocks&) = delete;
  HolderLocks& operator=(const HolderLocks&) = delete;
  ~HolderLocks();

  std::span<const sys::UniqueFd> descriptors() const { return directories_; }

 private:
  std::vector<sys::UniqueFd> directories_;
};

// A random id that fits into the offset of a lock.
std::uint64_t new_holder_id();

// The ids in all HolderLocks on one record.
std::vector<std::uint64_t> find_lock_holders(const std::string& directory, const std::string& record);

}  // namespace millrace::govern

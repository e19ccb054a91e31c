#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sys/io/fd.hpp"

namespace millrace::govern {

// A cleaner may remove the files of a directory store while a command holds a slot. So each holder also takes
// read locks on bytes of two directories, and the kernel keeps these whatever is removed. One is the store's,
// which all its users have in common. The other is the user's home, which outlasts the store. Whoever can
// read a directory can lock it, so "/" would let every user pose as a holder.
class HolderLocks {
 public:
  // Opens the directories, and takes no lock yet. `store` is a real path, and `home` may be empty.
  HolderLocks(std::string store, const std::string& home);
  HolderLocks(const HolderLocks&) = delete;
  HolderLocks& operator=(const HolderLocks&) = delete;
  ~HolderLocks();

  // Shows that `id` holds these records, until the destructor or the death of all who have the descriptors.
  // A record is given as the name of its file.
  void take(const std::vector<std::string>& records, std::uint64_t id);
  const std::vector<sys::UniqueFd>& descriptors() const { return directories_; }

  // These two see the locks of all other objects, in any process.
  std::vector<std::uint64_t> holders_of(std::string_view record) const;
  bool is_holder(std::uint64_t id) const;

 private:
  const std::string store_;
  std::vector<sys::UniqueFd> directories_;
  bool is_taken_ = false;
};

// A random id that fits into the offset of a lock.
std::uint64_t new_holder_id();

}  // namespace millrace::govern

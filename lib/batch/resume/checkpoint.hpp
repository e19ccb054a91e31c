#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "batch/output/destination.hpp"
#include "sys/io/fd.hpp"

namespace millrace::batch {

// What a job log's output file is known to hold. With it, a resumed run sees that the file has been replaced,
// or that the machine went down before the file and the log were on disk.
struct Checkpoint {
  // The log and the file at a moment when both were on disk, and the file held no part of an unfinished job.
  std::uint64_t log_size = 0;
  FileFingerprint synced;

  FileFingerprint latest;  // The file after the last logged job.
  std::uint64_t boot = 0;  // The boot in which they are being written, or 0 if all of them is on disk.

  static std::uint64_t this_boot();
  bool may_have_lost_writes() const { return boot != 0 && boot != this_boot(); }

  // A line with the version, and one with the fields in hexadecimal. The size is always the same, and less
  // than a sector, so a write in place is atomic.
  std::string encode() const;

  // Nothing for a file whose first write never reached the disk.
  static std::optional<Checkpoint> decode(std::string_view text, const std::string& path);
};

class CheckpointFile {
 public:
  // One that keeps nothing.
  CheckpointFile() = default;

  // The first write creates the file. One that is another user's, or whose log starts anew, is removed. If
  // that is not allowed, nothing is kept.
  CheckpointFile(std::string path, const std::string& log, bool starts_anew);

  const std::optional<Checkpoint>& value() const { return value_; }
  void write(const Checkpoint& checkpoint);
  void write_and_sync(const Checkpoint& checkpoint);

 private:
  std::string path_;
  sys::UniqueFd file_;
  std::optional<Checkpoint> value_;
};

}  // namespace millrace::batch

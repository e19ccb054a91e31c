#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "sink/task_state.hpp"
#include "sys/io/fd.hpp"
#include "sys/io/stream.hpp"

namespace millrace::sink::archive {

// The file state.json. It is replaced once the bytes that it counts are on disk.
struct ArchiveState {
  std::string task;
  std::uint64_t segment = 1;  // The number of the open segment, or of the next.
  std::uint64_t size = 0;     // How many bytes of it are committed.
  TaskState state;

  // A directory without one has a new ArchiveState. Throws if it is another task's, or from a later release.
  static ArchiveState read(const std::string& directory, const std::string& task);
  std::string encode() const;
};

// The files of an archive, for the one process that writes them. The open segment is a run of zstd frames,
// one for each commit, so that cutting it at the ledger's size leaves whole transactions.
class ArchiveDirectory {
 public:
  // Takes the lock, and seals what a killed run had committed.
  ArchiveDirectory(std::string path, const std::string& task);

  const ArchiveState& ledger() const { return ledger_; }
  bool has_open_segment() const { return static_cast<bool>(file_); }
  bool has_uncommitted() const { return has_uncommitted_; }

  void append(std::string_view lines);

  // Makes all that was appended durable, together with `state`.
  void commit(const TaskState& state);

  // Drops what is not committed, and gives the rest an `end` record and its final name.
  void seal();

 private:
  void lock();
  void recover();
  void open_segment();
  void store_ledger() const;
  std::string sealed_path() const;

  std::string path_;
  std::string open_path_;
  sys::UniqueFd lock_;
  ArchiveState ledger_;
  sys::UniqueFd file_;
  std::unique_ptr<sys::Sink> output_;
  std::unique_ptr<sys::Sink> compressor_;
  bool has_uncommitted_ = false;
};

}  // namespace millrace::sink::archive

#include "sink/targets/archive/archive_directory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "changes/codec/json.hpp"
#include "sink/targets/lock_wait.hpp"
#include "sys/error.hpp"
#include "sys/io/atomic_file.hpp"
#include "sys/io/compression.hpp"
#include "sys/io/directory.hpp"
#include "sys/io/files.hpp"
#include "sys/text/digest.hpp"
#include "sys/text/json_writer.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::archive {
namespace {

constexpr unsigned kVersion = 1;
constexpr int kZstdLevel = 3;
constexpr std::string_view kRecopySuffix = ".recopy";

std::string state_path(const std::string& directory) { return directory + "/state.json"; }

std::string recopy_path(const std::string& directory, const std::string& glob) {
  return fmt::format("{}/{}{}", directory, sys::digest(glob), kRecopySuffix);
}

std::string segment_name(std::uint64_t number) { return fmt::format("{:012}.jsonl.zst", number); }

ArchiveState decode(std::string_view text) {
  const changes::Json json = changes::Json::parse(text);
  const auto version = sys::to_number<unsigned>(json["version"].text);
  sys::require_known_version("it", version.value_or(0), kVersion);
  const auto segment = sys::to_number<std::uint64_t>(json["segment"].text);
  const auto size = sys::to_number<std::uint64_t>(json["size"].text);
  if (!version || !segment || !size) sys::fail("it lacks a field");
  return {json["task"].text, *segment, *size, TaskState::decode(json["state"].text)};
}

}  // namespace

ArchiveState ArchiveState::read(const std::string& directory, const std::string& task) {
  const std::string path = state_path(directory);
  if (!sys::exists(path)) return {.task = task, .state = {}};
  const std::string text = sys::read_file(path);
  ArchiveState stored;
  try {
    stored = decode(text);
  } catch (const sys::Error& error) {
    sys::fail("{}: {}", path, error.what());
  }
  if (stored.task != task) {
    sys::fail("{} is the archive of task {}; give that --task, or another directory", directory, stored.task);
  }
  return stored;
}

std::string ArchiveState::encode() const {
  sys::JsonWriter json;
  json.begin_object().field("version", kVersion).field("segment", segment).field("size", size);
  return json.field("task", task).field("state", state.encode()).end_object().text() + '\n';
}

std::vector<std::string> read_recopies(const std::string& directory) {
  std::vector<std::string> globs;
  for (const std::string& name : sys::list_directory(directory)) {
    if (name.ends_with(kRecopySuffix) && !sys::AtomicFile::is_draft(name))
      globs.push_back(sys::read_file(fmt::format("{}/{}", directory, name)));
  }
  return globs;
}

void add_recopy(const std::string& directory, const std::string& glob) {
  sys::AtomicFile file(recopy_path(directory, glob));
  file.write(glob);
  file.commit();
}

void remove_recopy(const std::string& directory, const std::string& glob) {
  sys::remove_file(recopy_path(directory, glob));
}

ArchiveDirectory::ArchiveDirectory(std::string path, const std::string& task)
    : path_(std::move(path)), open_path_(path_ + "/open.part") {
  sys::make_directories(path_, 0700);
  sys::sync_directory(path_ + "/..");
  lock();
  stored_ = ArchiveState::read(path_, task);
  recover();
}

void ArchiveDirectory::lock() {
  lock_ = sys::open_file(path_, O_RDONLY | O_DIRECTORY);
  if (!sys::keep_trying(kLockTimeout, [this] { return sys::try_lock(lock_.get(), path_); }))
    sys::fail("another row-sink is writing to {}", path_);
}

void require_known_segments(const std::string& directory, const ArchiveState& stored) {
  const std::string next = segment_name(stored.segment);
  for (const std::string& name : sys::list_directory(directory)) {
    // A crash may have come after a segment was sealed and before state.json recorded that.
    const bool is_accounted_for = name < next || (name == next && stored.size > 0);
    if (name.ends_with(".zst") && (!is_accounted_for || !sys::exists(state_path(directory))))
      sys::fail("{} holds {}, which its state.json does not know; archive into an empty directory", directory,
                name);
  }
}

void ArchiveDirectory::recover() {
  require_known_segments(path_, stored_);
  for (const std::string& name : sys::list_directory(path_)) {
    if (sys::AtomicFile::is_draft(name)) sys::remove_file(path_ + "/" + name);
  }
  seal();
}

std::string ArchiveDirectory::sealed_path() const { return path_ + "/" + segment_name(stored_.segment); }

void ArchiveDirectory::open_segment() {
  file_ = sys::open_file(open_path_, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (sys::file_size(file_.get(), open_path_) < stored_.size) {
    sys::fail("{} has lost committed changes; begin a new archive in an empty directory", open_path_);
  }
  sys::truncate_file(file_.get(), stored_.size, open_path_);
  sys::sync_directory(path_);
  output_ = std::make_unique<sys::FdSink>(file_.get(), open_path_);
  compressor_ = sys::compress_zstd(*output_, kZstdLevel);
}

void ArchiveDirectory::append(std::string_view lines) {
  if (!file_) open_segment();
  compressor_->write(lines);
  has_uncommitted_ = true;
}

void ArchiveDirectory::commit(const TaskState& state) {
  if (std::exchange(has_uncommitted_, false)) {
    compressor_->flush();
    sys::sync_file(file_.get(), open_path_);
    stored_.size = sys::file_size(file_.get(), open_path_);
  }
  stored_.state = state;
  store_state();
}

void ArchiveDirectory::seal() {
  compressor_.reset();
  file_.reset();
  has_uncommitted_ = false;
  if (stored_.size == 0) {
    sys::remove_file(open_path_);
    return;
  }
  if (!sys::exists(sealed_path())) {
    open_segment();
    compressor_->write("{\"op\":\"end\"}\n");
    compressor_->flush();
    sys::sync_file(file_.get(), open_path_);
    file_.close(open_path_);
    sys::rename_file(open_path_, sealed_path());
    sys::sync_directory(path_);
  }
  ++stored_.segment;
  stored_.size = 0;
  store_state();
}

void ArchiveDirectory::store_state() const {
  sys::AtomicFile file(state_path(path_), 0600);
  file.write(stored_.encode());
  file.commit();
}

}  // namespace millrace::sink::archive

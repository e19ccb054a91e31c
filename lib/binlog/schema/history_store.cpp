#include "binlog/schema/history_store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>

#include "sys/error.hpp"
#include "sys/io/atomic_file.hpp"
#include "sys/io/directory.hpp"
#include "sys/io/files.hpp"
#include "sys/process/host.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog::schema {
namespace {

using mysql::Position;

constexpr std::string_view kHistory = ".history";
constexpr std::string_view kReach = ".reach";

// Locks a source's folder. Every read and write in the folder needs this lock.
sys::UniqueFd lock(const std::string& folder) {
  sys::UniqueFd file = sys::open_file(folder, O_RDONLY | O_DIRECTORY);
  sys::lock_file(file.get(), folder);
  return file;
}

void write_file(const std::string& path, std::string_view text, sys::AtomicFile::Survives survives) {
  sys::AtomicFile file(path, 0600);
  file.write(text);
  file.commit(survives);
}

std::string reach_path(const std::string& path) {
  return path.substr(0, path.size() - kHistory.size()).append(kReach);
}

// The note includes the size of the history file, so it becomes void when that file changes. A power loss may
// leave it empty.
std::optional<Position> read_reach(const std::string& path, std::uint64_t whole_size) {
  if (!sys::exists(reach_path(path))) return std::nullopt;
  const std::string text = sys::read_file(reach_path(path));
  const std::size_t space = text.find(' ');
  if (space == std::string::npos || !text.ends_with('\n')) return std::nullopt;
  if (sys::to_number<std::uint64_t>(text.substr(0, space)) != whole_size) return std::nullopt;
  return Position::parse(text.substr(space + 1, text.size() - space - 2));
}

void write_reach(const std::string& path, std::uint64_t whole_size, const Position& reach) {
  write_file(reach_path(path), fmt::format("{} {}\n", whole_size, reach.text()),
             sys::AtomicFile::Survives::process_crash);
}

std::vector<HistoryStore::StoredHistory> read_folder(const std::string& folder) {
  std::vector<HistoryStore::StoredHistory> found;
  for (const std::string& name : sys::list_directory(folder)) {
    const std::string path = folder + "/" + name;
    if (sys::AtomicFile::is_draft(name)) {
      sys::remove_file(path);
    } else if (name.ends_with(kHistory)) {
      auto [history, whole_size] = decode(sys::read_file(path), path);
      const auto reach = read_reach(path, whole_size);
      if (reach && reach->contains(history.reach)) history.reach = *reach;
      found.push_back({path, std::move(history)});
    }
  }
  return found;
}

struct stat status_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) sys::fail_errno("examine {}", path);
  return status;
}

}  // namespace

std::string HistoryStore::folder_of(const Position& position) const {
  if (state_directory_.empty())
    sys::fail("this user has no home directory, so the schema history needs --state DIR");
  return state_directory_ + "/schema/" + position.source();
}

std::vector<HistoryStore::StoredHistory> HistoryStore::load(const Position& position) const {
  const std::string folder = folder_of(position);
  if (!sys::exists(folder)) return {};
  const sys::UniqueFd held = lock(folder);
  return read_folder(folder);
}

void HistoryStore::create(const SchemaHistory& history) {
  const std::string folder = folder_of(history.start());
  sys::make_directories(folder, 0700);
  const sys::UniqueFd held = lock(folder);
  const auto now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  const std::string path = fmt::format("{}/{}-{:08x}{}", folder, now, sys::random_bits() >> 32, kHistory);
  const std::string text = encode(history);
  write_file(path, text, sys::AtomicFile::Survives::power_loss);
  path_ = path;
  tail_ = {status_of(path).st_ino, text.size(), history.versions.back().position};
}

void HistoryStore::resume(const std::string& path) {
  path_ = path;
  tail_ = {};
}

bool HistoryStore::append(const SchemaVersion& version) {
  if (!sys::exists(path_)) return false;
  const sys::UniqueFd held = lock(sys::parent_directory(path_));
  if (!sys::exists(path_)) return false;
  sys::UniqueFd file = sys::open_file(path_, O_WRONLY | O_APPEND);
  const struct stat status = status_of(path_);
  if (status.st_ino != tail_.inode || static_cast<std::uint64_t>(status.st_size) != tail_.size) {
    const DecodedHistory decoded = decode(sys::read_file(path_), path_);
    sys::truncate_file(file.get(), decoded.whole_size, path_);
    tail_ = {status.st_ino, decoded.whole_size, decoded.history.reach};
  }
  if (!tail_.position.contains(version.position)) {
    const std::string text = encode(version);
    sys::write_all(file.get(), text, path_);
    tail_ = {tail_.inode, tail_.size + text.size(), version.position};
  }
  sys::sync_file(file.get(), path_);  // Another writer of this version may have been killed before its sync.
  file.close(path_);
  return true;
}

void HistoryStore::advance(const Position& reach) const {
  if (!sys::exists(path_)) return;
  const sys::UniqueFd held = lock(sys::parent_directory(path_));
  if (!sys::exists(path_)) return;
  const auto size = static_cast<std::uint64_t>(status_of(path_).st_size);
  const auto noted = read_reach(path_, size);
  if (!noted || !noted->contains(reach)) write_reach(path_, size, reach);
}

void HistoryStore::compact(const Position& oldest, const std::string& address,
                           const std::function<bool(const Position&)>& can_resume) const {
  const std::string folder = folder_of(oldest);
  if (!sys::exists(folder)) return;
  const sys::UniqueFd held = lock(folder);
  for (auto& [path, history] : read_folder(folder)) {
    if (history.origin.address != address) continue;
    if (history.reach.point < oldest.point && !can_resume(history.reach)) {
      sys::remove_file(reach_path(path));
      sys::remove_file(path);
    } else if (history.merge_before(oldest.point)) {
      const std::string text = encode(history);
      write_file(path, text, sys::AtomicFile::Survives::power_loss);
      write_reach(path, text.size(), history.reach);
    }
  }
}

}  // namespace millrace::binlog::schema

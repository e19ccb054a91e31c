#include "mapreduce/coordinator/journal.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "sys/atomic_file.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {
namespace {

using launch::Message;

constexpr std::string_view kMagic = "millrace mapreduce journal ";
constexpr unsigned kVersion = 1;
constexpr std::size_t kChecksumSize = 8;
constexpr std::size_t kHeaderSize = kChecksumSize + 4 + 1;

struct TaskEntry {
  static constexpr std::uint8_t kType = 2;
  TaskId task;
  std::optional<TaskResult> result;
  void fields(auto& each) { each(task, result); }
};

struct BoundsEntry {
  static constexpr std::uint8_t kType = 3;
  std::vector<std::string> bounds;
  void fields(auto& each) { each(bounds); }
};

constexpr std::uint8_t kPublishedType = 4;

std::string encode_entry(const Message& entry) {
  std::string bytes = std::string(kHeaderSize - 1, '\0') + static_cast<char>(entry.type) + entry.body;
  store(bytes.data() + kChecksumSize, static_cast<std::uint32_t>(entry.body.size()));
  store(bytes.data(), XXH3_64bits(bytes.data() + kChecksumSize, bytes.size() - kChecksumSize));
  return bytes;
}

std::optional<Message> take_entry(std::string_view& rest) {
  if (rest.size() < kHeaderSize) return std::nullopt;
  const std::size_t size = kHeaderSize + load<std::uint32_t>(rest.data() + kChecksumSize);
  if (size > rest.size() ||
      load<std::uint64_t>(rest.data()) != XXH3_64bits(rest.data() + kChecksumSize, size - kChecksumSize)) {
    return std::nullopt;
  }
  Message entry{static_cast<std::uint8_t>(rest[kHeaderSize - 1]),
                std::string(rest.substr(kHeaderSize, size - kHeaderSize))};
  rest.remove_prefix(size);
  return entry;
}

void write_journal(const std::string& path, const History& history) {
  std::string bytes = fmt::format("{}{}\n", kMagic, kVersion) + encode_entry(Message::of(history.plan));
  if (history.bounds) bytes += encode_entry(Message::of(BoundsEntry{*history.bounds}));
  for (const Phase phase : {Phase::map, Phase::reduce}) {
    for (TaskId task{phase, 0}; task.index < history.of(phase).size(); ++task.index) {
      if (const auto& result = history.of(phase)[task.index])
        bytes += encode_entry(Message::of(TaskEntry{task, result}));
    }
  }
  if (history.published) bytes += encode_entry({kPublishedType, {}});
  sys::AtomicFile file(path, 0600);
  file.write(bytes);
  file.commit();
}

}  // namespace

History::History(Plan its_plan) : plan(std::move(its_plan)) {
  of(Phase::map).resize(plan.splits.size());
  of(Phase::reduce).resize(plan.reduces);
}

std::optional<History> read_journal(const std::string& path) {
  if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) return std::nullopt;
  const std::string bytes = sys::read_file(path);
  const std::size_t line_end = bytes.find('\n');
  if (!bytes.starts_with(kMagic) || line_end == std::string::npos) return std::nullopt;
  const auto version = sys::to_number<unsigned>(bytes.substr(kMagic.size(), line_end - kMagic.size()));
  if (version > kVersion) {
    sys::fail("{} has format {}, and this release reads up to {}: use a newer one", path, *version, kVersion);
  }
  std::string_view rest = std::string_view(bytes).substr(line_end + 1);
  std::optional<Message> entry = take_entry(rest);
  if (!entry || entry->type != Plan::kType) return std::nullopt;
  History history(entry->as<Plan>());
  while ((entry = take_entry(rest))) {
    if (entry->type == TaskEntry::kType) {
      auto [task, result] = entry->as<TaskEntry>();
      history.of(task) = std::move(result);
    }
    if (entry->type == BoundsEntry::kType) history.bounds = entry->as<BoundsEntry>().bounds;
    if (entry->type == kPublishedType) history.published = true;
  }
  return history;
}

Journal::Journal(std::string path, History history) : path_(std::move(path)), history_(std::move(history)) {
  if (path_.empty()) return;
  write_journal(path_, history_);
  file_ = sys::open_file(path_, O_WRONLY | O_APPEND);
}

void Journal::append(const Message& entry) {
  sys::write_all(file_.get(), encode_entry(entry), path_);
  unsynced_ = true;
}

void Journal::record(TaskId task, std::optional<TaskResult> result) {
  if (file_) append(Message::of(TaskEntry{task, result}));
  history_.of(task) = std::move(result);
}

void Journal::record_bounds(std::vector<std::string> bounds) {
  if (file_) append(Message::of(BoundsEntry{bounds}));
  history_.bounds = std::move(bounds);
}

void Journal::sync() {
  if (std::exchange(unsynced_, false)) sys::sync_file(file_.get(), path_);
}

void Journal::record_published() {
  History remains(history_.plan);
  remains.published = true;
  write_journal(path_, remains);
  file_.close(path_);
}

}  // namespace millrace::mapreduce

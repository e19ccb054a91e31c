#include "mapreduce/coordinator/journal.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>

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

template <typename Entry>
std::optional<Entry> decode_entry(const Message& entry) {
  if (entry.type != Entry::kType) return std::nullopt;
  try {
    return entry.as<Entry>();
  } catch (const sys::Error&) {
    return std::nullopt;
  }
}

// We rename and remove the file that a result names, so that must be one of the task's own.
bool is_result_of(TaskId task, const TaskResult& result) {
  const std::string_view file = result.file;
  std::uint64_t serial = 0;
  std::from_chars(file.data() + (file.rfind('.') + 1), file.data() + file.size(), serial, 16);
  return file == name_of_file(task, serial) && std::ranges::all_of(result.runs, [&](const Run& run) {
           return run.index_offset < result.size && run.common_prefix.size() <= kLongestBound;
         });
}

// Each returns false, and changes nothing, for an entry that no run of this history could have written.
bool replay(TaskEntry entry, History& history) {
  const TaskId task = entry.task;
  if (task.phase > Phase::reduce || task.index >= history.of(task.phase).size()) return false;
  if (task.phase == Phase::reduce && !history.bounds) return false;
  if (entry.result && !is_result_of(task, *entry.result)) return false;
  history.of(task) = std::move(entry.result);
  return true;
}

bool replay(BoundsEntry entry, History& history) {
  const std::size_t count = history.plan.by_range ? history.plan.reduces - 1 : 0;
  if (history.bounds || entry.bounds.size() != count || !std::ranges::is_sorted(entry.bounds)) return false;
  history.bounds = std::move(entry.bounds);
  return true;
}

bool replay(const Message& entry, History& history) {
  if (auto task = decode_entry<TaskEntry>(entry)) return replay(std::move(*task), history);
  if (auto bounds = decode_entry<BoundsEntry>(entry)) return replay(std::move(*bounds), history);
  if (entry.type != kPublishedType) return false;
  history.published = true;
  return true;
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

std::string name_of_file(TaskId task, std::uint64_t serial) {
  return fmt::format("{}-{}.{:x}", name_of(task.phase), task.index, serial);
}

History::History(Plan its_plan) : plan(std::move(its_plan)) {
  of(Phase::map).resize(plan.splits.size());
  of(Phase::reduce).resize(plan.reduces);
}

std::optional<History> read_journal(const std::string& path) {
  if (!sys::exists(path)) return std::nullopt;
  const std::string bytes = sys::read_file(path);
  const std::size_t line_end = bytes.find('\n');
  if (!bytes.starts_with(kMagic) || line_end == std::string::npos) return std::nullopt;
  const auto version = sys::to_number<unsigned>(bytes.substr(kMagic.size(), line_end - kMagic.size()));
  if (version > kVersion) {
    sys::fail("{} has format {}, and this release reads up to {}: use a newer one", path, *version, kVersion);
  }
  std::string_view rest = std::string_view(bytes).substr(line_end + 1);
  std::optional<Message> entry = take_entry(rest);
  std::optional<Plan> plan = entry && version == kVersion ? decode_entry<Plan>(*entry) : std::nullopt;
  if (!plan || plan->reduces > kMostPartitions || (plan->by_range && plan->reduces == 0)) return std::nullopt;
  History history(std::move(*plan));
  while ((entry = take_entry(rest)) && replay(*entry, history)) continue;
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

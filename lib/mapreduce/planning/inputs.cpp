#include "mapreduce/planning/inputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "mapreduce/checksum.hpp"
#include "mapreduce/coordinator/interrupts.hpp"
#include "mapreduce/planning/side_files.hpp"
#include "mapreduce/planning/task_plan.hpp"
#include "mapreduce/text/input_source.hpp"
#include "sys/error.hpp"
#include "sys/io/compression.hpp"
#include "sys/io/directory.hpp"
#include "sys/io/fd.hpp"
#include "sys/io/files.hpp"
#include "sys/io/signatures.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

using FileId = std::pair<dev_t, ino_t>;

std::int64_t nanoseconds(timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

std::string read_head(const sys::UniqueFd& file, const std::string& name) {
  std::string head(sys::kMagicSize, '\0');
  head.resize(sys::read_at(file.get(), head, 0, name));
  return head;
}

bool is_compressed(std::string_view head) { return sys::detect_compression(head) != sys::Compression::none; }

// An input, and how the operands led to it.
struct FoundInput {
  ListedInput listed;
  bool is_operand = false;
  std::string plain_path{};           // Absolute and without "." or "..", but with its symbolic links.
  std::optional<FileId> shared_id{};  // If the file has several hard links.

  const InputFile& input() const { return listed.input; }

  // Of several names for one file, the one with the lowest rank is kept. A path without symbolic links is
  // preferred, and then an operand over a name found in a directory.
  int rank() const { return (plain_path == input().path ? 0 : 2) + (is_operand ? 0 : 1); }
};

// A file counts once, however many links and directories lead to it. Only an operand that is repeated counts
// again, as it does for cat.
void drop_duplicates(std::vector<FoundInput>& all) {
  std::unordered_map<std::string_view, const FoundInput*> best;
  for (const FoundInput& each : all) {
    if (each.listed.is_stream) continue;
    const FoundInput*& known = best[each.input().path];
    if (known == nullptr || each.rank() < known->rank()) known = &each;
  }
  std::vector<FoundInput> kept;
  for (const FoundInput& each : all) {
    const FoundInput& chosen = each.listed.is_stream ? each : *best[each.input().path];
    if (&chosen == &each || (each.is_operand && each.plain_path == chosen.plain_path)) kept.push_back(each);
  }
  all = std::move(kept);
}

// A hard link is ambiguous. It may be a second name that should not count, or a separate file that a
// deduplicating program has linked because the content is equal.
void refuse_hard_links(const std::vector<FoundInput>& all) {
  std::map<FileId, const FoundInput*> first;
  for (const FoundInput& each : all) {
    if (!each.shared_id) continue;
    const FoundInput& other = *first.emplace(*each.shared_id, &each).first->second;
    if (&other == &each || (other.is_operand && each.is_operand)) continue;
    sys::fail(
        "{} and {} are hard links to the same file: name those that should count one by one, or with "
        "--files-from",
        other.input().name, each.input().name);
  }
}

std::string start_of_content(const InputFile& input) {
  InputSource source(input, 0, input.size, interrupts());
  std::string start(64 << 10, '\0');
  start.resize(sys::read_fully(source, start));
  return start;
}

// gzip -k leaves both a file and its compressed copy, and so does logrotate while it runs.
void refuse_packed_copies(const std::vector<FoundInput>& all) {
  std::unordered_map<std::string_view, const InputFile*> packed;
  for (const FoundInput& each : all) {
    const std::string_view name = each.input().name;
    const std::size_t dot = name.rfind('.');
    const bool has_suffix =
        dot != std::string_view::npos &&
        (name.ends_with(".gz") || name.ends_with(".zst") || name.ends_with(".bz2") || name.ends_with(".xz"));
    if (each.input().compressed && !each.is_operand && has_suffix)
      packed[name.substr(0, dot)] = &each.input();
  }
  for (const FoundInput& each : all) {
    const auto copy = packed.find(each.input().name);
    if (copy == packed.end() || each.listed.is_stream || each.input().size == 0) continue;
    if (start_of_content(each.input()) != start_of_content(*copy->second)) continue;
    sys::fail(
        "{} seems to be a copy of {}, whose rows would count twice: move one, or name the inputs one by one "
        "or with --files-from",
        copy->second->name, each.input().name);
  }
}

class InputLister {
 public:
  explicit InputLister(const std::string& output_directory) {
    struct stat status{};
    if (::stat(output_directory.c_str(), &status) == 0) output_ = {status.st_dev, status.st_ino};
  }

  void add(const std::string& name) {
    interrupts().advance();
    struct stat status{};
    if (::stat(name.c_str(), &status) != 0) sys::fail_errno("open {}", name);
    if (S_ISDIR(status.st_mode)) return add_directory(name, {status.st_dev, status.st_ino});
    if (S_ISREG(status.st_mode)) return add_file(name, status);
    if (ancestors_.empty()) add_stream(name);
  }

  void add_stream(const std::string& name) { found.push_back({{{.name = name, .path = name}, true, {}}}); }

  std::vector<FoundInput> found;

 private:
  void add_directory(const std::string& name, FileId id) {
    if (id == output_ && ancestors_.empty()) sys::fail("{} is an input too: give -o another directory", name);
    if (id == output_ || std::count(ancestors_.begin(), ancestors_.end(), id) > 0) return;
    ancestors_.push_back(id);
    for (const std::string& entry : data_entries(name, sys::list_directory(name))) {
      add(name + (name.ends_with('/') ? "" : "/") + entry);
    }
    ancestors_.pop_back();
  }

  // Files under /proc and /sys report a false size, and /dev/fd/N may name a removed file.
  void add_file(const std::string& name, const struct stat& status) {
    const sys::UniqueFd file = sys::open_file(name, O_RDONLY);
    const std::string head = read_head(file, name);
    if (status.st_nlink == 0 || (status.st_size == 0 && !head.empty())) return add_stream(name);
    InputFile input{.name = name,
                    .path = sys::real_path(name),
                    .size = static_cast<std::uint64_t>(status.st_size),
                    .modified = nanoseconds(status.st_mtim),
                    .compressed = is_compressed(head),
                    .inode = status.st_ino};
    if (input.path.starts_with("/sys/")) return add_stream(name);
    input.tail_checksum = checksum_of_tail(file.get(), input.size, name);
    // The change time reveals a replacement that kept the size and the modification time.
    const std::string version =
        fmt::format("{} {} {} {}", input.path, input.size, input.modified, nanoseconds(status.st_ctim));
    found.push_back({{input, false, version}, ancestors_.empty(), (here_ / name).lexically_normal()});
    if (status.st_nlink > 1 && input.size > 0) found.back().shared_id = {status.st_dev, status.st_ino};
  }

  std::filesystem::path here_ = sys::real_path(".");
  FileId output_{};
  std::vector<FileId> ancestors_;
};

}  // namespace

std::vector<ListedInput> list_inputs(const std::vector<std::string>& operands,
                                     const std::string& output_directory) {
  refuse_matched_side_directories(operands);
  InputLister lister(output_directory);
  for (const std::string& operand : operands)
    operand == "-" ? lister.add_stream(operand) : lister.add(operand);
  drop_duplicates(lister.found);
  refuse_hard_links(lister.found);
  refuse_packed_copies(lister.found);
  std::vector<ListedInput> listed;
  for (FoundInput& each : lister.found) listed.push_back(std::move(each.listed));
  return listed;
}

void spool(ListedInput& listed, const std::string& path) {
  InputFile& input = listed.input;
  // Opening a FIFO must not block, or a signal could not end the wait for its writer.
  const sys::UniqueFd stream =
      input.name == "-" ? sys::duplicate(STDIN_FILENO) : sys::open_file(input.name, O_RDONLY | O_NONBLOCK);
  sys::enlarge_pipe(stream.get());
  sys::UniqueFd copy = sys::open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const std::string shown = input.name == "-" ? "standard input" : input.name;
  std::string block(256 << 10, '\0');
  Checksum checksum;
  for (;;) {
    interrupts().advance();
    if (!sys::await_readable(stream.get(), std::chrono::milliseconds(100))) continue;
    const std::string_view bytes(block.data(), sys::read_some(stream.get(), block, shown));
    if (bytes.empty()) break;
    sys::write_all(copy.get(), bytes, path);
    checksum.add(bytes);
    input.size += bytes.size();
  }
  copy.close(path);
  input.path = path;
  input.compressed = is_compressed(read_head(sys::open_file(path, O_RDONLY), path));
  listed.version = fmt::format("{} {}", input.size, checksum.value());
}

std::vector<std::string> read_input_list(const std::string& path) {
  constexpr std::size_t kMostMegabytes = 256;
  const std::string content = sys::read_file(path == "-" ? "/dev/stdin" : path, kMostMegabytes);
  std::string_view text = content;
  if (const auto format = sys::describe_foreign_format(text)) sys::fail("{}: {}", path, *format);
  if (is_compressed(text)) sys::fail("{} is compressed: decompress it into --files-from -", path);
  if (text.starts_with(sys::kByteOrderMark)) text.remove_prefix(sys::kByteOrderMark.size());
  // No file name contains a NUL, so a list with one comes from find -print0.
  const bool has_lines = text.find('\0') == std::string_view::npos;
  std::vector<std::string> names;
  while (!text.empty()) {
    std::string_view name = text.substr(0, text.find(has_lines ? '\n' : '\0'));
    text.remove_prefix(std::min(name.size() + 1, text.size()));
    if (has_lines && name.ends_with('\r')) name.remove_suffix(1);
    if (has_lines && name.find('\r') != std::string_view::npos)
      sys::fail("{}: its lines end in CR alone: convert it with tr '\\r' '\\n'", path);
    if ((has_lines ? sys::trim(name) : name).empty()) continue;
    if (names.size() == kMaxMaps) sys::fail("{} names more than {} files: join small ones", path, kMaxMaps);
    names.emplace_back(name);
  }
  return names;
}

}  // namespace millrace::mapreduce

#include "mapreduce/coordinator/inputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "mapreduce/checksum.hpp"
#include "mapreduce/coordinator/interrupts.hpp"
#include "mapreduce/coordinator/plan.hpp"
#include "mapreduce/text/line_reader.hpp"
#include "sys/compression.hpp"
#include "sys/directory.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {
namespace {

using FileId = std::pair<dev_t, ino_t>;

std::int64_t nanoseconds(timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

std::string read_head(const std::string& path, const std::string& name) {
  std::string head(sys::kMagicSize, '\0');
  head.resize(sys::read_at(sys::open_file(path, O_RDONLY).get(), head, 0, name));
  return head;
}

// Refuses the archives that we cannot read, since their bytes would give a result that means nothing.
bool is_compressed(std::string_view head, const std::string& name) {
  if (head.starts_with("\x04\x22\x4d\x18"))
    sys::fail("{}: this is lz4 data: decompress it into a pipe", name);
  return sys::detect_compression(head) != sys::Compression::none;
}

class Lister {
 public:
  explicit Lister(const std::string& output_directory) {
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

  void add_stream(const std::string& name) { listed.push_back({{.name = name, .path = name}, true, {}}); }

  std::vector<ListedInput> listed;

 private:
  void add_directory(const std::string& name, FileId id) {
    if (id == output_ && ancestors_.empty()) sys::fail("{} is an input too: give -o another directory", name);
    if (id == output_ || std::count(ancestors_.begin(), ancestors_.end(), id) > 0) return;
    ancestors_.push_back(id);
    for (const std::string& entry : sys::list_directory(name)) {
      if (!entry.starts_with('.') && entry != "_SUCCESS")
        add(name + (name.ends_with('/') ? "" : "/") + entry);
    }
    ancestors_.pop_back();
  }

  // Files under /proc and /sys state no true size, and /dev/fd/N may name one that is already removed.
  void add_file(const std::string& name, const struct stat& status) {
    const std::string head = read_head(name, name);
    if (status.st_nlink == 0 || (status.st_size == 0 && !head.empty())) return add_stream(name);
    const Input input{.name = name,
                      .path = sys::real_path(name),
                      .size = static_cast<std::uint64_t>(status.st_size),
                      .modified = nanoseconds(status.st_mtim),
                      .compressed = is_compressed(head, name)};
    if (input.path.starts_with("/sys/")) return add_stream(name);
    // The change time gives away a replacement that kept the size and the modification time.
    listed.push_back(
        {input, false,
         fmt::format("{} {} {} {}", input.path, input.size, input.modified, nanoseconds(status.st_ctim))});
  }

  FileId output_{};
  std::vector<FileId> ancestors_;
};

}  // namespace

std::vector<ListedInput> list_inputs(const std::vector<std::string>& operands,
                                     const std::string& output_directory) {
  Lister lister(output_directory);
  for (const std::string& operand : operands)
    operand == "-" ? lister.add_stream(operand) : lister.add(operand);
  return std::move(lister.listed);
}

void spool(ListedInput& listed, const std::string& path) {
  Input& input = listed.input;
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
  input.compressed = is_compressed(read_head(path, path), shown);
  listed.version = fmt::format("{} {}", input.size, checksum.value());
}

std::vector<std::string> read_input_list(const std::string& path) {
  constexpr std::size_t kMostMegabytes = 256;
  const std::string content = sys::read_file(path == "-" ? "/dev/stdin" : path, kMostMegabytes);
  std::string_view text = content;
  require_plain_text(text, path);
  if (text.starts_with(sys::kByteOrderMark)) text.remove_prefix(sys::kByteOrderMark.size());
  // No name holds a NUL, so a list that does is one of find -print0.
  const bool has_lines = text.find('\0') == std::string_view::npos;
  std::vector<std::string> names;
  while (!text.empty()) {
    std::string_view name = text.substr(0, text.find(has_lines ? '\n' : '\0'));
    text.remove_prefix(std::min(name.size() + 1, text.size()));
    if (has_lines && name.ends_with('\r')) name.remove_suffix(1);
    if (has_lines && name.find('\r') != std::string_view::npos)
      sys::fail("{}: its lines end in CR alone: convert it with tr '\\r' '\\n'", path);
    if ((has_lines ? sys::trim(name) : name).empty()) continue;
    if (names.size() == kMostMaps) sys::fail("{} names more than {} files: join small ones", path, kMostMaps);
    names.emplace_back(name);
  }
  return names;
}

}  // namespace millrace::mapreduce

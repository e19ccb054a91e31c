#include "preload/recorder.hpp"

#include <dirent.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <cstring>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace millrace::preload {
namespace {

LogHeader* shared_log = nullptr;
std::uint64_t capacity = 0;
bool attached = false;
// The process that has libraries to record. A child inherits the value, and must not record them for its
// parent.
std::atomic<pid_t> expecting_process = 0;

// For each descriptor: it was opened to read and write, and has had no pwrite() yet.
std::atomic<bool> is_unwritten[1024];

// A shell may define its own getenv() and unsetenv(), which do not work before its main().
char** find_variable(std::string_view name) {
  char** found = nullptr;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name.data(), name.size()) == 0 && (*entry)[name.size()] == '=') found = entry;
  }
  return found;
}

void remove_variable(char** entry) {
  for (; *entry != nullptr; ++entry) *entry = entry[1];
}

// Maps the log, and gives the program the environment that it would have had without us.
void attach() {
  char** const variable = find_variable(kLogVariable);
  if (variable == nullptr) return;
  attached = true;
  const KeepErrno keep;
  const int fd = NEXT(open)(*variable + sizeof kLogVariable, O_RDWR | O_CLOEXEC);
  remove_variable(variable);
  if (char** const preload = find_variable("LD_PRELOAD")) {
    char* const ours = std::strrchr(*preload, ':');
    if (ours != nullptr) *ours = '\0';
    if (ours == nullptr) remove_variable(preload);
  }
  if (fd < 0) return;
  const auto size = static_cast<std::size_t>(::lseek(fd, 0, SEEK_END));
  void* const memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  ::close(fd);
  if (memory == MAP_FAILED) return;
  capacity = size - sizeof(LogHeader);
  shared_log = static_cast<LogHeader*>(memory);
}

void append(Access access, std::string_view path, const FileStamp& stamp = {}, std::uint64_t names = 0) {
  const std::uint64_t key = XXH3_64bits_withSeed(path.data(), path.size(), static_cast<unsigned>(access));
  const std::uint64_t hash = XXH3_64bits_withSeed(&stamp, sizeof stamp, key + names);
  std::atomic<std::uint64_t>& recent = shared_log->recent[key % std::size(shared_log->recent)];
  if (recent == hash) return;
  const std::size_t size = (sizeof(Record) + path.size() + 8) / 8 * 8;
  const std::uint64_t offset = shared_log->used.fetch_add(size);
  if (offset + size > capacity) return;
  char* const place = reinterpret_cast<char*>(shared_log + 1) + offset;
  auto* const record = reinterpret_cast<Record*>(place);
  record->size = static_cast<std::uint32_t>(size);
  record->stamp = stamp;
  record->names = names;
  std::memcpy(place + sizeof(Record), path.data(), path.size());
  record->access = access;
  recent = hash;
}

// Makes a path absolute without allocating. Symbolic links are not resolved, so that a link which is later
// redirected counts as a change.
class AbsolutePath {
 public:
  AbsolutePath(std::string_view path, int directory) {
    long size = 0;
    if (!path.starts_with('/') && directory == AT_FDCWD) {
      size = NEXT(syscall)(SYS_getcwd, text_, sizeof text_) - 1;
    } else if (!path.starts_with('/')) {
      char link[32] = "/proc/self/fd/";
      std::to_chars(link + std::strlen(link), link + sizeof link - 1, directory);
      size = NEXT(readlink)(link, text_, sizeof text_);
    }
    if (size < 0 || static_cast<std::size_t>(size) + path.size() + 2 > sizeof text_) return;
    if (size > 0 && !path.empty()) text_[size++] = '/';
    std::memcpy(text_ + size, path.data(), path.size());
    view_ = {text_, static_cast<std::size_t>(size) + path.size()};
  }

  std::string_view view() const { return view_; }
  bool is_known() const { return !view_.empty(); }

  // False for devices, the kernel's own files and the likes of "pipe:[7]".
  bool is_stored() const {
    return view_.starts_with('/') && !view_.starts_with("/proc/") && !view_.starts_with("/sys/") &&
           (!view_.starts_with("/dev/") || view_.starts_with("/dev/shm/"));
  }

 private:
  char text_[PATH_MAX];
  std::string_view view_;
};

std::uint64_t sum_of_names(Access access, const char* path, int directory) {
  const int fd = NEXT(openat)(directory, *path != '\0' ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return 0;
  alignas(dirent64) char entries[2048];
  std::uint64_t sum = 0;
  for (long size = 0; (size = NEXT(syscall)(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + at);
      const std::string_view name = entry->d_name;
      const auto is_directory = [&] {
        struct stat status{};
        return NEXT(fstatat)(fd, entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
      };
      const bool counts =
          access == Access::list ? name != "." && name != ".." : may_be_module(name, is_directory);
      if (counts) sum += XXH3_64bits(name.data(), name.size());
      at += entry->d_reclen;
    }
  }
  ::close(fd);
  return sum;
}

void record_libraries() {
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void*) {
        if (std::strchr(library->dlpi_name, '/') != nullptr) record(Access::read, library->dlpi_name);
        return 0;
      },
      nullptr);
}

[[gnu::constructor]] void confirm_start() {
  if (active_log() == nullptr) return;
  record_libraries();
  --shared_log->unconfirmed;
}

[[gnu::destructor]] void confirm_end() { record_expected_libraries(); }

}  // namespace

LogHeader* active_log() {
  if (!attached) attach();
  return shared_log != nullptr && shared_log->recording ? shared_log : nullptr;
}

// Lets a program that has preloaded the library into itself find the log.
extern "C" [[gnu::visibility("default")]] const LogHeader* millrace_access_log() { return shared_log; }

void record(Access access, const char* path, int directory) {
  if (active_log() == nullptr || path == nullptr || (*path == '\0' && directory == AT_FDCWD)) return;
  const KeepErrno keep;
  const AbsolutePath absolute(path, directory);
  if (!absolute.is_known() && access != Access::argument) return record_unseen();
  if (!absolute.is_stored()) return;
  struct stat status{};
  const bool needs_stamp = access != Access::write && access != Access::write_at && access != Access::create;
  if (needs_stamp) NEXT(fstatat)(directory, path, &status, AT_EMPTY_PATH);
  // What comes through a named pipe was read by some other process.
  if (access == Access::read && S_ISFIFO(status.st_mode)) return record_unseen();
  // Files can be opened through an open directory, and are then recorded under its real path.
  if (S_ISDIR(status.st_mode) && (access == Access::read || access == Access::list))
    append(Access::resolve, absolute.view(), FileStamp::of(status));
  if (access == Access::read && !S_ISREG(status.st_mode)) access = Access::probe;
  const bool lists = access == Access::list || access == Access::list_modules;
  append(access, absolute.view(), FileStamp::of(status), lists ? sum_of_names(access, path, directory) : 0);
}

void record_open(int fd, int flags, const char* path, int directory) {
  if (static_cast<std::size_t>(fd) < std::size(is_unwritten))
    is_unwritten[fd] = (flags & O_ACCMODE) == O_RDWR;
  if ((flags & O_PATH) != 0) record(Access::resolve, path, directory);
  if (fd < 0 || (flags & O_PATH) != 0) return record(Access::probe, path, directory);
  if ((flags & O_TMPFILE) == O_TMPFILE || path == nullptr) return;
  if ((flags & O_TRUNC) != 0 || (flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
    return record(Access::create, path, directory);
  if ((flags & O_ACCMODE) != O_RDONLY) record(Access::write, path, directory);
  if ((flags & O_ACCMODE) == O_WRONLY) return;
  // /dev/fd/3 may be a file that was opened before the command started.
  const bool is_descriptor = std::string_view(path).starts_with("/dev/fd/");
  is_descriptor ? record(Access::read, "", fd) : record(Access::read, path, directory);
}

void record_write_at(int fd) {
  if (static_cast<std::size_t>(fd) >= std::size(is_unwritten) || is_unwritten[fd].exchange(false))
    record(Access::write_at, "", fd);
}

void record_unseen() {
  if (active_log() != nullptr) append(Access::unseen, {});
}

void expect_libraries() {
  if (active_log() != nullptr && expecting_process.exchange(::getpid()) != ::getpid())
    ++shared_log->unconfirmed;
}

void record_expected_libraries() {
  pid_t self = ::getpid();
  if (active_log() == nullptr || !expecting_process.compare_exchange_strong(self, 0)) return;
  record_libraries();
  --shared_log->unconfirmed;
}

}  // namespace millrace::preload

#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

// File descriptors and the system calls on them. Each function retries after a signal, and on failure throws
// a SystemError that calls the file `name`.
namespace millrace::sys {

// Owns a file descriptor, and closes it when destroyed.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int raw) : raw_(raw) {}
  UniqueFd(UniqueFd&& from) noexcept : raw_(from.release()) {}
  UniqueFd& operator=(UniqueFd from) noexcept {
    std::swap(raw_, from.raw_);
    return *this;
  }
  ~UniqueFd() { reset(); }

  int get() const { return raw_; }
  explicit operator bool() const { return raw_ >= 0; }
  int release() { return std::exchange(raw_, -1); }
  void reset() noexcept;

  // Closes the file and checks for an error, which the destructor cannot do. Use it after writing.
  void close(std::string_view name);

 private:
  int raw_ = -1;
};

// Owns both ends of a pipe.
struct Pipe {
  UniqueFd read_end;
  UniqueFd write_end;
};

// Every descriptor made here is closed on exec.
UniqueFd open_file(const std::string& path, int flags, mode_t mode = 0666);
Pipe make_pipe();
UniqueFd duplicate(int fd);

// Asks for a larger kernel buffer if `fd` is a pipe. A failure is ignored.
void enlarge_pipe(int fd);

// Waits up to `timeout` until a read would not block. Returns false if the time runs out.
bool await_readable(int fd, std::chrono::nanoseconds timeout);

// Returns 0 only at the end of the input.
std::size_t read_some(int fd, std::span<char> into, std::string_view name);

// Fills `into` from `offset`, and returns less than its size only at the end of the file.
std::size_t read_at(int fd, std::span<char> into, std::uint64_t offset, std::string_view name);

// Throws ClosedOutput if `fd` is stdout and its reader has closed the pipe.
void write_all(int fd, std::string_view bytes, std::string_view name);

void sync_file(int fd, std::string_view name);
std::uint64_t file_size(int fd, std::string_view name);

}  // namespace millrace::sys

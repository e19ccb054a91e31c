#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "preload/access_log.hpp"

// The functions that append to the access log. They run inside other people's programs, even in signal
// handlers and after vfork. So they allocate nothing, take no lock, leave no descriptor open and preserve
// errno.
namespace millrace::preload {

// Restores errno when it goes out of scope.
struct KeepErrno {
  const int saved = errno;
  ~KeepErrno() { errno = saved; }
};

// Null unless accesses are being recorded.
LogHeader* active_log();

// A relative path starts at the descriptor `directory`, as for openat().
void record(Access access, const char* path, int directory = AT_FDCWD);
void record_open(int fd, int flags, const char* path, int directory = AT_FDCWD);
void record_write_at(int fd);
void record_unseen();

// dlopen() must return straight to its caller, so what it has loaded is recorded later: when the process
// unloads a library, starts another program or ends.
void expect_libraries();
void record_expected_libraries();

// The name of a wrapped C library function, in a form that can be a template argument. NEXT() uses it to
// cache the address of each real function.
template <std::size_t Size>
struct Symbol {
  constexpr Symbol(const char (&text)[Size]) { std::copy_n(text, Size, name); }
  char name[Size];
};

// The address of the real function. dlsym() is not safe everywhere, so it is looked up at load time. Only the
// constructor of an earlier library can find it still null.
template <Symbol symbol>
inline void* const next_address = ::dlsym(RTLD_NEXT, symbol.name);

template <Symbol symbol, typename Function>
Function next() {
  void* const address = next_address<symbol>;
  return reinterpret_cast<Function>(address != nullptr ? address : ::dlsym(RTLD_NEXT, symbol.name));
}

}  // namespace millrace::preload

// The function that the program would have called without us.
#define NEXT(name) (::millrace::preload::next<#name, decltype(&::name)>())

// Begins the definition of a wrapper. The label lets it differ from the C library's own declaration.
#define WRAP(result, name, ...)                                              \
  [[gnu::visibility("default")]] result wrap_##name(__VA_ARGS__) asm(#name); \
  result wrap_##name(__VA_ARGS__)

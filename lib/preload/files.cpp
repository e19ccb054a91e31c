// Wrappers of the functions that open, examine and change files. The C library calls its own functions
// directly, so each that takes a path needs a wrapper, even if it only builds on open().

#include <dirent.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "preload/python.hpp"
#include "preload/recorder.hpp"

// Programs that were built with _FORTIFY_SOURCE call these.
extern "C" {
int __open_2(const char*, int);
int __open64_2(const char*, int);
int __openat_2(int, const char*, int);
int __openat64_2(int, const char*, int);
char* __realpath_chk(const char*, char*, size_t);
ssize_t __readlink_chk(const char*, char*, size_t, size_t);
ssize_t __readlinkat_chk(int, const char*, char*, size_t, size_t);
}

namespace millrace::preload {
namespace {

using Path = const char*;

int opened(int fd, int flags, Path path, int at = AT_FDCWD) {
  record_open(fd, flags, path, at);
  return fd;
}

FILE* opened(FILE* file, const char* mode, Path path) {
  const int access = std::strchr(mode, '+') != nullptr ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
  record_open(file != nullptr ? ::fileno(file) : -1, access | (*mode == 'w' ? O_TRUNC : 0), path);
  return file;
}

template <typename Result>
Result after(Result result, Access access, Path path, int at = AT_FDCWD) {
  record(access, path, at);
  return result;
}

// An empty path asks about an open file, which has been recorded already.
int probed(int result, Path path, int at = AT_FDCWD) {
  if (path == nullptr || *path == '\0') return result;
  count_stat(path);
  return after(result, Access::probe, path, at);
}

int changed(int result, Access access, Path path, int at = AT_FDCWD) {
  return result < 0 ? result : after(result, access, path, at);
}

template <typename Result>
Result unseen(Result result) {
  record_unseen();
  return result;
}

// The content of `from` can then be read as `to`.
int renamed(auto rename, int from_at, Path from, int to_at, Path to) {
  record(Access::read, from, from_at);
  return changed(changed(rename(), Access::write, from, from_at), Access::create, to, to_at);
}

// A file can be read through a link that is removed before the task ends, so a task that makes links is
// unobservable.
int linked(int result, Path path, int at = AT_FDCWD) {
  return unseen(changed(result, Access::create, path, at));
}

}  // namespace

WRAP(int, open, Path path, int flags, mode_t mode) {
  return opened(NEXT(open)(path, flags, mode), flags, path);
}
WRAP(int, open64, Path path, int flags, mode_t mode) {
  return opened(NEXT(open64)(path, flags, mode), flags, path);
}
WRAP(int, __open_2, Path path, int flags) { return opened(NEXT(__open_2)(path, flags), flags, path); }
WRAP(int, __open64_2, Path path, int flags) { return opened(NEXT(__open64_2)(path, flags), flags, path); }
WRAP(int, openat, int at, Path path, int flags, mode_t mode) {
  return opened(NEXT(openat)(at, path, flags, mode), flags, path, at);
}
WRAP(int, openat64, int at, Path path, int flags, mode_t mode) {
  return opened(NEXT(openat64)(at, path, flags, mode), flags, path, at);
}
WRAP(int, __openat_2, int at, Path path, int flags) {
  return opened(NEXT(__openat_2)(at, path, flags), flags, path, at);
}
WRAP(int, __openat64_2, int at, Path path, int flags) {
  return opened(NEXT(__openat64_2)(at, path, flags), flags, path, at);
}
WRAP(FILE*, fopen, Path path, const char* mode) { return opened(NEXT(fopen)(path, mode), mode, path); }
WRAP(FILE*, fopen64, Path path, const char* mode) { return opened(NEXT(fopen64)(path, mode), mode, path); }
WRAP(FILE*, freopen, Path path, const char* mode, FILE* file) {
  return opened(NEXT(freopen)(path, mode, file), mode, path);
}
WRAP(FILE*, freopen64, Path path, const char* mode, FILE* file) {
  return opened(NEXT(freopen64)(path, mode, file), mode, path);
}

WRAP(int, stat, Path path, struct stat* out) { return probed(NEXT(stat)(path, out), path); }
WRAP(int, stat64, Path path, struct stat64* out) { return probed(NEXT(stat64)(path, out), path); }
WRAP(int, lstat, Path path, struct stat* out) { return probed(NEXT(lstat)(path, out), path); }
WRAP(int, lstat64, Path path, struct stat64* out) { return probed(NEXT(lstat64)(path, out), path); }
WRAP(int, fstatat, int at, Path path, struct stat* out, int flags) {
  return probed(NEXT(fstatat)(at, path, out, flags), path, at);
}
WRAP(int, fstatat64, int at, Path path, struct stat64* out, int flags) {
  return probed(NEXT(fstatat64)(at, path, out, flags), path, at);
}
WRAP(int, statx, int at, Path path, int flags, unsigned mask, struct statx* out) {
  return probed(NEXT(statx)(at, path, flags, mask, out), path, at);
}
WRAP(int, access, Path path, int mode) { return probed(NEXT(access)(path, mode), path); }
WRAP(int, eaccess, Path path, int mode) { return probed(NEXT(eaccess)(path, mode), path); }
WRAP(int, euidaccess, Path path, int mode) { return probed(NEXT(euidaccess)(path, mode), path); }
WRAP(int, faccessat, int at, Path path, int mode, int flags) {
  return probed(NEXT(faccessat)(at, path, mode, flags), path, at);
}
WRAP(int, chdir, Path path) { return record(Access::resolve, path), NEXT(chdir)(path); }

// Programs that were built before glibc 2.33, such as conda's, call these for stat().
WRAP(int, __xstat, int, Path path, struct stat* out) { return wrap_stat(path, out); }
WRAP(int, __xstat64, int, Path path, struct stat64* out) { return wrap_stat64(path, out); }
WRAP(int, __lxstat, int, Path path, struct stat* out) { return wrap_lstat(path, out); }
WRAP(int, __lxstat64, int, Path path, struct stat64* out) { return wrap_lstat64(path, out); }
WRAP(int, __fxstatat, int, int at, Path path, struct stat* out, int flags) {
  return wrap_fstatat(at, path, out, flags);
}
WRAP(int, __fxstatat64, int, int at, Path path, struct stat64* out, int flags) {
  return wrap_fstatat64(at, path, out, flags);
}

WRAP(ssize_t, readlink, Path path, char* out, size_t size) {
  return after(NEXT(readlink)(path, out, size), Access::resolve, path);
}
WRAP(ssize_t, readlinkat, int at, Path path, char* out, size_t size) {
  return after(NEXT(readlinkat)(at, path, out, size), Access::resolve, path, at);
}
WRAP(ssize_t, __readlink_chk, Path path, char* out, size_t size, size_t room) {
  return after(NEXT(__readlink_chk)(path, out, size, room), Access::resolve, path);
}
WRAP(ssize_t, __readlinkat_chk, int at, Path path, char* out, size_t size, size_t room) {
  return after(NEXT(__readlinkat_chk)(at, path, out, size, room), Access::resolve, path, at);
}
WRAP(char*, canonicalize_file_name, Path path) {
  return after(NEXT(canonicalize_file_name)(path), Access::resolve, path);
}
WRAP(char*, __realpath_chk, Path path, char* out, size_t room) {
  return after(NEXT(__realpath_chk)(path, out, room), Access::resolve, path);
}
// Before glibc 2.36, dlsym() finds an old realpath() that needs a buffer.
WRAP(char*, realpath, Path path, char* out) {
  return out == nullptr ? wrap_canonicalize_file_name(path)
                        : after(NEXT(realpath)(path, out), Access::resolve, path);
}

WRAP(DIR*, opendir, Path path) {
  return after(NEXT(opendir)(path), is_python_import(path) ? Access::list_modules : Access::list, path);
}
WRAP(DIR*, fdopendir, int fd) { return after(NEXT(fdopendir)(fd), Access::list, "", fd); }
WRAP(int, scandir, Path path, dirent*** out, int (*filter)(const dirent*),
     int (*order)(const dirent**, const dirent**)) {
  return after(NEXT(scandir)(path, out, filter, order), Access::list, path);
}
WRAP(int, scandir64, Path path, dirent64*** out, int (*filter)(const dirent64*),
     int (*order)(const dirent64**, const dirent64**)) {
  return after(NEXT(scandir64)(path, out, filter, order), Access::list, path);
}
WRAP(ssize_t, getdents64, int fd, void* out, size_t size) {
  return after(NEXT(getdents64)(fd, out, size), Access::list, "", fd);
}

WRAP(ssize_t, pwrite, int fd, const void* data, size_t size, off_t offset) {
  return record_write_at(fd), NEXT(pwrite)(fd, data, size, offset);
}
WRAP(ssize_t, pwrite64, int fd, const void* data, size_t size, off64_t offset) {
  return record_write_at(fd), NEXT(pwrite64)(fd, data, size, offset);
}
WRAP(int, creat, Path path, mode_t mode) { return changed(NEXT(creat)(path, mode), Access::create, path); }
WRAP(int, creat64, Path path, mode_t mode) {
  return changed(NEXT(creat64)(path, mode), Access::create, path);
}
WRAP(int, mkdir, Path path, mode_t mode) { return changed(NEXT(mkdir)(path, mode), Access::create, path); }
WRAP(int, mkdirat, int at, Path path, mode_t mode) {
  return changed(NEXT(mkdirat)(at, path, mode), Access::create, path, at);
}
WRAP(int, mkstemp, char* path) { return changed(NEXT(mkstemp)(path), Access::create, path); }
WRAP(int, mkstemp64, char* path) { return changed(NEXT(mkstemp64)(path), Access::create, path); }
WRAP(int, mkostemp, char* path, int flags) {
  return changed(NEXT(mkostemp)(path, flags), Access::create, path);
}
WRAP(int, mkostemp64, char* path, int flags) {
  return changed(NEXT(mkostemp64)(path, flags), Access::create, path);
}
WRAP(int, mkstemps, char* path, int suffix) {
  return changed(NEXT(mkstemps)(path, suffix), Access::create, path);
}
WRAP(int, mkstemps64, char* path, int suffix) {
  return changed(NEXT(mkstemps64)(path, suffix), Access::create, path);
}
WRAP(char*, mkdtemp, char* path) { return after(NEXT(mkdtemp)(path), Access::create, path); }
WRAP(int, unlink, Path path) { return changed(NEXT(unlink)(path), Access::write, path); }
WRAP(int, unlinkat, int at, Path path, int flags) {
  return changed(NEXT(unlinkat)(at, path, flags), Access::write, path, at);
}
WRAP(int, rmdir, Path path) { return changed(NEXT(rmdir)(path), Access::write, path); }
WRAP(int, remove, Path path) { return changed(NEXT(remove)(path), Access::write, path); }
WRAP(int, rename, Path from, Path to) {
  return renamed([&] { return NEXT(rename)(from, to); }, AT_FDCWD, from, AT_FDCWD, to);
}
WRAP(int, renameat, int from_at, Path from, int at, Path to) {
  return renamed([&] { return NEXT(renameat)(from_at, from, at, to); }, from_at, from, at, to);
}
WRAP(int, renameat2, int from_at, Path from, int at, Path to, unsigned flags) {
  return renamed([&] { return NEXT(renameat2)(from_at, from, at, to, flags); }, from_at, from, at, to);
}
WRAP(int, link, Path from, Path to) { return linked(NEXT(link)(from, to), to); }
WRAP(int, linkat, int from_at, Path from, int at, Path to, int flags) {
  return linked(NEXT(linkat)(from_at, from, at, to, flags), to, at);
}
WRAP(int, symlink, Path from, Path to) { return linked(NEXT(symlink)(from, to), to); }
WRAP(int, symlinkat, Path from, int at, Path to) { return linked(NEXT(symlinkat)(from, at, to), to, at); }

// These read or move about the file system within the C library. None has more than five arguments.
#define WRAP_UNSEEN(name)                                                        \
  WRAP(long, name, long a, long b, long c, long d, long e) {                     \
    record_unseen();                                                             \
    return next<#name, long (*)(long, long, long, long, long)>()(a, b, c, d, e); \
  }
WRAP_UNSEEN(scandirat)
WRAP_UNSEEN(scandirat64)
WRAP_UNSEEN(glob)
WRAP_UNSEEN(glob64)
WRAP_UNSEEN(wordexp)
WRAP_UNSEEN(ftw)
WRAP_UNSEEN(ftw64)
WRAP_UNSEEN(nftw)
WRAP_UNSEEN(nftw64)
WRAP_UNSEEN(fts_open)
WRAP_UNSEEN(fts64_open)
WRAP_UNSEEN(chroot)

// A server on this machine, such as Docker's, may read files on the program's behalf.
WRAP(int, connect, int fd, const sockaddr* address, socklen_t size) {
  const int result = NEXT(connect)(fd, address, size);
  return result == 0 && address->sa_family == AF_UNIX ? unseen(result) : result;
}

WRAP(long, syscall, long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_execve || number == SYS_execveat) record_unseen();
  const long result = NEXT(syscall)(number, a, b, c, d, e, f);
  switch (number) {
    case SYS_statx:
    case SYS_newfstatat:
    case SYS_faccessat:
      return probed(static_cast<int>(result), reinterpret_cast<Path>(b), static_cast<int>(a));
    case SYS_getdents64:
      return after(result, Access::list, "", static_cast<int>(a));
#ifdef SYS_open
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_access:
    case SYS_getdents:
#endif
    case SYS_openat:
    case SYS_openat2:
    case SYS_io_uring_setup:
      return unseen(result);
    default:
      return result;
  }
}

// The real dlopen() must be a tail call, because it takes its search path from the library that called it.
WRAP(void*, dlopen, Path path, int flags) {
  if (path != nullptr && std::strchr(path, '/') != nullptr) record(Access::read, path);
  expect_libraries();
  return NEXT(dlopen)(path, flags);
}

WRAP(int, dlclose, void* library) {
  record_expected_libraries();
  return NEXT(dlclose)(library);
}

WRAP(void, _exit, int status) {
  record_expected_libraries();
  NEXT(_exit)(status);
}

}  // namespace millrace::preload

#include "preload/executable.hpp"

#include <sys/xattr.h>

#include <cstring>

#include "preload/elf.hpp"
#include "preload/recorder.hpp"

namespace millrace::preload {
namespace {

constexpr int kMaxInterpreters = 4;  // The kernel's limit on scripts that interpret scripts.

// The loader ignores LD_PRELOAD for a program that gains rights.
bool gains_rights(int fd) {
  struct stat status{};
  return ::fstat(fd, &status) != 0 || (status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
         ::fgetxattr(fd, "security.capability", nullptr, 0) > 0;
}

bool record_program(const char* path, const LogHeader& log, int interpreters) {
  record(Access::read, path);
  record(Access::resolve, path);  // A program may look for its files beside /proc/self/exe.
  const int fd = NEXT(open)(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) return false;
  char line[256] = {};
  read_at(fd, line, 0);
  const ElfReader elf(fd);
  const bool suitable =
      elf.uses_loader(log, NEXT(stat)) && !gains_rights(fd) && !elf.is_go() && !elf.needs_address_sanitizer();
  ::close(fd);
  if (std::memcmp(line, "#!", 2) != 0 || interpreters == kMaxInterpreters) return suitable;
  line[sizeof line - 1] = '\0';
  char* const interpreter = line + 2 + std::strspn(line + 2, " \t");
  interpreter[std::strcspn(interpreter, " \t\n")] = '\0';
  return record_program(interpreter, log, interpreters + 1);
}

}  // namespace

bool record_program(const char* path, const LogHeader& log) { return record_program(path, log, 0); }

}  // namespace millrace::preload

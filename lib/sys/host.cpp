#include "sys/host.hpp"

#include <sched.h>
#include <sys/random.h>
#include <unistd.h>

#include <climits>

#include "sys/error.hpp"

namespace millrace::sys {

unsigned usable_cpus() {
  cpu_set_t allowed[16];  // One set holds 1,024 CPUs, and the call fails if the machine could have more.
  if (::sched_getaffinity(0, sizeof allowed, allowed) != 0) fail_errno("count the CPUs");
  return static_cast<unsigned>(CPU_COUNT_S(sizeof allowed, allowed));
}

std::uint64_t random_bits() {
  std::uint64_t bits = 0;
  if (::getrandom(&bits, sizeof bits, 0) < 0) fail_errno("get random bytes");
  return bits;
}

std::string own_executable() {
  char path[PATH_MAX];
  const ssize_t size = ::readlink("/proc/self/exe", path, sizeof path);
  if (size < 0) fail_errno("read /proc/self/exe");
  return {path, static_cast<std::size_t>(size)};
}

}  // namespace millrace::sys

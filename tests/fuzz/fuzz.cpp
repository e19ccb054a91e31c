#include "fuzz.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "sys/io/fd.hpp"

namespace millrace::fuzz {

void require(bool holds, std::string_view what) {
  if (holds) return;
  sys::write_all(STDERR_FILENO, fmt::format("it does not hold that {}\n", what), "standard error");
  std::abort();
}

const std::string& as_file(std::string_view content) {
  static const sys::UniqueFd file(::memfd_create("input", MFD_CLOEXEC));
  static const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  require(::ftruncate(file.get(), 0) == 0 && ::lseek(file.get(), 0, SEEK_SET) == 0,
          "a memory file can be emptied");
  sys::write_all(file.get(), content, path);
  return path;
}

}  // namespace millrace::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  millrace::fuzz::accepts([&] { millrace::fuzz::exercise({reinterpret_cast<const char*>(data), size}); });
  return 0;
}

#include "sys/io/directory.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "sys/error.hpp"

namespace millrace::sys {

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename().string());
  }
  if (error) throw SystemError(error.value(), "list " + path);
  std::sort(names.begin(), names.end());
  return names;
}

std::string real_path(const std::string& path) {
  std::error_code error;
  std::string resolved = std::filesystem::canonical(path, error).string();
  if (error) throw SystemError(error.value(), "resolve " + path);
  return resolved;
}

bool remove_file(const std::string& path) {
  if (::unlink(path.c_str()) == 0) return true;
  if (errno != ENOENT) fail_errno("remove {}", path);
  return false;
}

// A process that is still exiting may add or remove a file meanwhile, so this tries several times.
void discard_tree(const std::string& path) noexcept {
  std::error_code error;
  for (int tries = 0; tries < 3 && (tries == 0 || error); ++tries) std::filesystem::remove_all(path, error);
}

}  // namespace millrace::sys

#include "sys/process/home.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace millrace::sys {

std::optional<std::string> home_directory() {
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') {
    const passwd* user = ::getpwuid(::getuid());
    if (user == nullptr) return std::nullopt;
    home = user->pw_dir;
  }
  return home;
}

std::optional<std::string> default_state_directory() {
  const auto home = home_directory();
  return home ? std::optional(*home + "/.local/state/millrace") : std::nullopt;
}

std::optional<std::string> state_directory() {
  const char* chosen = std::getenv("XDG_STATE_HOME");
  if (chosen != nullptr && *chosen == '/') return std::string(chosen) + "/millrace";
  return default_state_directory();
}

}  // namespace millrace::sys

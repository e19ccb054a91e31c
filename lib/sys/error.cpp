#include "sys/error.hpp"

#include <system_error>

namespace millrace::sys {

SystemError::SystemError(int code, const std::string& action)
    : Error(action + ": " + std::generic_category().message(code)), code_(code) {}

void require_known_version(std::string_view subject, std::uint64_t version, std::uint64_t newest) {
  if (version > newest)
    fail("{} has version {}, and this program reads up to version {}; upgrade Millrace", subject, version,
         newest);
}

}  // namespace millrace::sys

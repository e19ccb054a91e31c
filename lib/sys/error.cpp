#include "sys/error.hpp"

#include <system_error>

namespace millrace::sys {

SystemError::SystemError(int code, const std::string& action)
    : Error(action + ": " + std::generic_category().message(code)), code_(code) {}

}  // namespace millrace::sys

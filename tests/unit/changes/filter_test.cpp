
#include <doctest/doctest.h>

#include "sys/error.hpp"

namespace millrace::changes {
namespace {}  // namespace
}  // namespace millrace::changes

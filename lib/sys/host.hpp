#pragma once

#include <cstdint>
#include <string>

// What the machine tells us.
namespace millrace::sys {

// The CPUs that this process may run on.
unsigned usable_cpus();

std::uint64_t random_bits();

// The absolute path of the running program.
std::string own_executable();

}  // namespace millrace::sys

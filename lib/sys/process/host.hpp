#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What the machine tells us.
namespace millrace::sys {

// The CPUs that this process may run on.
unsigned usable_cpus();

std::uint64_t random_bits();

// Whether a host name or address, without brackets, surely means this machine.
bool is_loopback(std::string_view host);

// The absolute path of the running program.
std::string own_executable();

}  // namespace millrace::sys

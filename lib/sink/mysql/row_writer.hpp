#pragma once

#include <span>

#include "sink/mysql/binding.hpp"
#include "sink/mysql/script.hpp"

namespace millrace::sink::my {

// Both write within the link's transaction, and leave it open.

// As few statements as give the same result. Throws Rejected if any of them fails.
void write_merged(Link& link, std::size_t largest_packet, std::span<const Change> changes);

// A statement for each change, so that the one that fails is known.
void write_singly(Link& link, std::size_t largest_packet, std::span<const Change> changes,
                  const Reject& reject);

}  // namespace millrace::sink::my

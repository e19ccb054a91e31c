#pragma once

#include <memory>

#include "govern/store/store.hpp"

namespace millrace::govern {

// Keeps in `copy` all that it sees of `shared`, works on that during an outage, and restores from it what
// `shared` has lost.
std::unique_ptr<Store> with_local_copy(std::unique_ptr<Store> shared, std::unique_ptr<Store> copy);

}  // namespace millrace::govern

#pragma once

#include <memory>

#include "govern/store/store.hpp"

namespace millrace::govern {

// Wraps `shared`, and saves in `copy` every record that it reads or writes. It uses the copy during an
// outage, and restores from it the records that `shared` has lost.
std::unique_ptr<Store> with_local_copy(std::unique_ptr<Store> shared, std::unique_ptr<Store> copy);

}  // namespace millrace::govern

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "govern/store/store.hpp"

namespace millrace::govern {

struct Setting {
  std::optional<std::string> value;
  std::uint64_t version = 0;  // Counts the changes. 0 before the first.
  bool operator==(const Setting&) const = default;
};

Setting read_setting(Store& store, const std::string& key);

// No value removes it. Throws if `if_version` is not the current one, for which 0 means that it is not set.
void write_setting(Store& store, const std::string& key, const std::optional<std::string>& value,
                   std::optional<std::uint64_t> if_version);

// Waits until the setting differs from `known`, and then until it has rested for `settle`, or for ten times
// that if it never rests. `sleep` lets the time pass.
Setting await_change(Store& store, const std::string& key, const Setting& known, Duration settle,
                     const std::function<void(Duration)>& sleep);

}  // namespace millrace::govern

#pragma once

namespace millrace::govern {

// The exit statuses that govern(1) documents.
inline constexpr int kUnreachable = 69;
inline constexpr int kRefused = 75;
inline constexpr int kTimedOut = 124;
inline constexpr int kLeaseLost = 125;

}  // namespace millrace::govern

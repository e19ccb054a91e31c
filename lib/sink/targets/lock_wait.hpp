#pragma once

#include <functional>
#include <string>

#include "sys/time/keep_trying.hpp"

namespace millrace::sink {

// How long a row-sink that was just killed may still hold its locks.
inline constexpr sys::Duration kLockTimeout = std::chrono::seconds(5);

// Calls `try_lock` until it returns true, and throws if another row-sink keeps the task's lock for too long.
void await_task_lock(const std::string& task, const std::function<bool()>& try_lock);
[[noreturn]] void fail_task_locked(const std::string& task);

}  // namespace millrace::sink

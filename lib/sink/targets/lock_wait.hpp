#pragma once

#include <functional>
#include <string>

// Waiting for a lock whose holder may be a process that has just been killed.
namespace millrace::sink {

// Calls `attempt` for five seconds at most, until it returns true.
bool keep_trying(const std::function<bool()>& attempt);

// Likewise, but throws if the time runs out.
void await_task_lock(const std::string& task, const std::function<bool()>& try_lock);

}  // namespace millrace::sink

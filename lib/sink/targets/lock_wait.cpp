#include "sink/targets/lock_wait.hpp"

#include "sys/error.hpp"

namespace millrace::sink {

void await_task_lock(const std::string& task, const std::function<bool()>& try_lock) {
  if (!sys::keep_trying(kLockTimeout, try_lock)) fail_task_locked(task);
}

void fail_task_locked(const std::string& task) {
  sys::fail("another row-sink is working on the task {}; stop it, or use another --task", task);
}

}  // namespace millrace::sink

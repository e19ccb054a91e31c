#include "mapreduce/run_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>

#include "sys/io/directory.hpp"
#include "sys/io/files.hpp"
#include "sys/process/supervisor.hpp"
#include "sys/time/clock.hpp"

namespace millrace::mapreduce {

using namespace std::chrono_literals;

// Some cluster file systems are mounted without locks on the compute nodes, and jobs must run there too.
void hold_run_lock(const std::string& path) {
  const sys::UniqueFd file = sys::open_file(path, O_RDWR);
  if (::flock(file.get(), LOCK_SH | LOCK_NB) == 0) sys::Supervisor::hold_in_all(file.get());
}

void await_earlier_run(const std::string& path, sys::Duration lease, ProgressReporter& reporter) {
  const sys::UniqueFd file = sys::open_file(path, O_RDWR | O_CREAT, 0600);
  for (const sys::Time deadline = sys::now() + lease;
       !sys::try_lock(file.get(), path) && sys::now() < deadline;) {
    reporter.advance();
    std::this_thread::sleep_for(5ms);
  }
  // The file is replaced, so that a frozen holder does not delay every later run too.
  sys::remove_file(path);
  sys::open_file(path, O_RDWR | O_CREAT, 0600);
}

}  // namespace millrace::mapreduce

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "launch/channel.hpp"
#include "sys/process/process.hpp"
#include "sys/process/supervisor.hpp"

namespace millrace::launch {

// One of our own programs, started here or elsewhere, whose stdin and stdout lead to us.
//
// A launcher is shell code such as "ssh node1" or "srun -n1", which gets the peer's command line as further
// words. ssh hands those to a second shell, so keep them plain and send everything else as messages. The
// launcher's processes never outlive us. The peer itself must leave when its stdin ends.
class Peer {
 public:
  // An empty `launcher` starts it here. Returns at once, however long a launcher queues. `argv[0]` is an
  // absolute path.
  Peer(const std::string& launcher, const std::vector<std::string>& argv);

  // Call this once.
  Link take_link() { return std::move(link_); }

  // Gives the peer `timeout` to end by itself, ends it otherwise, and tells how it went. A launcher gets
  // SIGTERM first, so that it can leave its queue. Close the link before. The destructor just kills.
  sys::Termination stop(sys::Duration timeout);

  // The end of a launcher's stderr, which we keep because srun and ssh chatter. A local peer shares ours.
  std::string stderr_tail() const;

 private:
  void start_locally(const std::vector<std::string>& argv);
  void start_with_launcher(const std::string& launcher, const std::vector<std::string>& argv);

  sys::Child local_;
  std::unique_ptr<sys::Supervisor> launcher_;
  sys::UniqueFd stderr_;
  Link link_;
  std::optional<sys::Termination> termination_;
};

// For a peer: has the kernel kill this process, even while it is stopped, when the thread that started it
// ends.
void die_with_parent();

}  // namespace millrace::launch

#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

#include "sys/text/units.hpp"

namespace millrace::sys::supervision {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  char state = '?';     // As in ps(1).
  Duration cpu_time{};  // Its own, and that of the children that it has collected.
};

// `root` and then its descendants, parents first, as /proc shows them. Empty if `root` is gone.
// Those of root's children that are among `except` are left out, with their descendants.
std::vector<Process> process_tree(pid_t root, const std::set<pid_t>& except = {});

}  // namespace millrace::sys::supervision

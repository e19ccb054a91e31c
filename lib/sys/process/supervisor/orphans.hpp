#pragma once

#include <sys/types.h>

#include <functional>

// Orphans are the processes that a killed supervisor leaves behind. The supervisor's owner is a subreaper
// too, so they become its children. The kernel does not mark them, so every child that the owner did not
// start itself counts as an orphan.
namespace millrace::sys::supervision {

// Calls `start`, which works like fork(), and records that the new child is not an orphan.
pid_t start_own_child(const std::function<pid_t()>& start);

// Makes this process a subreaper. Call it before a supervisor starts.
void adopt_orphans();

// Records that none of the current children of this process is an orphan.
void spare_present_children();

// Kills the orphans and their descendants, and returns when they are gone. It waits for those that we may
// not signal, such as the commands of sudo.
void kill_orphans();

}  // namespace millrace::sys::supervision

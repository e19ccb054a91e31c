#pragma once

#include <sys/types.h>

#include <functional>

// What a killed supervisor leaves behind. Its owner is a subreaper too, so those processes become the
// owner's children. The kernel does not mark them, so they are the children that the owner does not know.
namespace millrace::sys::supervision {

// Calls `start`, which works like fork(), and notes the new child as no orphan.
pid_t start_own_child(const std::function<pid_t()>& start);

// Makes this process a subreaper. Call it before a supervisor starts.
void adopt_orphans();

// Notes all the children that this process now has as no orphans.
void spare_present_children();

// Kills the orphans and their descendants, and returns when they are gone. It waits for those that we may
// not signal, such as the commands of sudo.
void kill_orphans();

}  // namespace millrace::sys::supervision

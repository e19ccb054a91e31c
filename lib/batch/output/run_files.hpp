#pragma once

#include <sys/types.h>

#include <string>

// What the files that a run keeps have in common.
namespace millrace::batch {

// The mode for a new file at `path` that holds commands or output. Only we may read it, unless its directory
// is set up for a group: writable by it, and with the setgid bit.
mode_t private_mode(const std::string& path);

// Throws if another run has the file. `what` names it, as in "the job log FILE".
void lock_for_run(int fd, const std::string& what);

}  // namespace millrace::batch

#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

// What the files that a run keeps have in common.
namespace millrace::batch {

// The mode for a new file at `path` that holds commands or output. Only we may read it, unless its directory
// is set up for a group: writable by it, and with the setgid bit.
mode_t private_mode(const std::string& path);

// Where the log at this canonical path has its `kind` of file, such as "journal": beside it and hidden, so
// that a wildcard that makes the list gives the same list after a crash, or else in the user's state
// directory or /var/tmp.
std::string companion_path(const std::string& log, std::string_view kind);

// Such a file tells us what to change, so in a directory such as /tmp a stranger's is not believed.
bool is_foreign(const std::string& companion, const std::string& log);

// Throws if another run has the file. `what` names it, as in "the job log FILE".
void lock_for_run(int fd, const std::string& what);

}  // namespace millrace::batch

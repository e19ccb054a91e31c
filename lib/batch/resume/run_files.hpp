#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

// Permissions, paths and locks for the job log and the files that accompany it.
namespace millrace::batch {

// The mode for a new file at `path` that holds commands or output. Only we may read it, unless its directory
// is set up for a group: writable by it, and with the setgid bit.
mode_t private_mode(const std::string& path);

// The path of a log's companion file, such as its "journal". `log` must be canonical. The file is beside the
// log and hidden, so that a wildcard which makes the job list matches the same files after a crash. If that
// directory cannot be used, it is in the user's state directory or /var/tmp.
std::string companion_path(const std::string& log, std::string_view kind);

// Whether another user owns the companion file. It tells us which files to change, so in a directory such as
// /tmp it must not be trusted then.
bool is_foreign(const std::string& companion, const std::string& log);

// Throws if another run has the file. `what` names it, as in "the job log FILE".
void lock_for_run(int fd, const std::string& what);

}  // namespace millrace::batch

#pragma once

#include "preload/access_log.hpp"

namespace millrace::preload {

// Records the program at `path` as read, with the interpreter of a script. Returns whether the library can
// be preloaded into it without changing what it does, and would then see what it reads.
bool record_program(const char* path, const LogHeader& log);

}  // namespace millrace::preload

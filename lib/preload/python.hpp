#pragma once

// Python lists a script's directory to find modules. That is where people keep their logs and results, so
// a job would seldom resume if every name there counted.
namespace millrace::preload {

void count_stat(const char* path);

// Whether an opendir() of `path` comes from Python's import system.
bool is_python_import(const char* path);

}  // namespace millrace::preload

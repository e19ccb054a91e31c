#pragma once

#include <string>
#include <vector>

namespace millrace::sys {

// Returns the entries other than "." and "..", in byte order.
std::vector<std::string> list_directory(const std::string& path);

// Returns an absolute path without symbolic links. The file must exist.
std::string real_path(const std::string& path);

// Returns false if there was no such file.
bool remove_file(const std::string& path);

// Removes a directory of scratch files as far as possible, and ignores failures.
void discard_tree(const std::string& path) noexcept;

}  // namespace millrace::sys

#pragma once

#include <string>
#include <vector>

// Names in the file system.
namespace millrace::sys {

// The entries but "." and "..", in byte order.
std::vector<std::string> list_directory(const std::string& path);

// Absolute, and without symbolic links. The file must exist.
std::string real_path(const std::string& path);

// Returns false if there was no such file.
bool remove_file(const std::string& path);

// Removes what it can of a directory of our own scratch files.
void discard_tree(const std::string& path) noexcept;

}  // namespace millrace::sys

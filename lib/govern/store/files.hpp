#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sys/atomic_file.hpp"
#include "sys/fd.hpp"

// The files of a directory store. All are private, and what root creates in a user's directory belongs to
// that user, who could otherwise not use the store again.
namespace millrace::govern {

// Whether we are root, and `directory` is another user's.
bool is_another_users(const std::string& directory);

// Creates `path` and its missing parents.
void make_private_directories(const std::string& path);

// Opens it for reading and writing, and creates it if it is missing.
sys::UniqueFd open_private_file(const std::string& path);

void replace_private_file(const std::string& path, std::string_view bytes,
                          sys::AtomicFile::Survives survives);

// The first `most` bytes. Nothing if there is no such file.
std::optional<std::string> read_if_there(const std::string& path, std::size_t most = SIZE_MAX);

}  // namespace millrace::govern

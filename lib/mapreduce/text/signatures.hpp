#pragma once

#include <optional>
#include <string>
#include <string_view>

// Tells files that are not UTF-8 text by their first bytes.
namespace millrace::mapreduce {

// What the file is and how to get text from it, if it starts with the signature of a known format.
std::optional<std::string_view> describe_foreign_format(std::string_view start);

// Refuses such a file, and UTF-16 that has no byte order mark.
void require_text(std::string_view start, const std::string& name);

}  // namespace millrace::mapreduce

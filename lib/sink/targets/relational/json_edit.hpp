#pragma once

#include <string>
#include <string_view>

// These functions edit JSON documents as MySQL does, and return the text that it would print. They throw
// Rejected.
namespace millrace::sink::rel {

// Applies a partial update. `diff` is a stream value with the tag json-diff.
std::string apply_json_diff(std::string_view document, std::string_view diff);

// Returns the text that a JSON column prints after `text` was stored in it.
std::string normalize_json(std::string_view text);

}  // namespace millrace::sink::rel

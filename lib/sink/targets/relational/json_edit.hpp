#pragma once

#include <string>
#include <string_view>

// MySQL's JSON documents, by the text that it prints. Failures throw Rejected.
namespace millrace::sink::rel {

// `diff` is a value with the tag json-diff.
std::string apply_json_diff(std::string_view document, std::string_view diff);

// What a JSON column prints after it has been given `text`.
std::string normalize_json(std::string_view text);

}  // namespace millrace::sink::rel

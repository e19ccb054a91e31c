#pragma once

#include <string>

#include "changes/codec/record_json.hpp"
#include "changes/record.hpp"

namespace millrace::changes {

// On one line, spaced as MySQL prints a document.
void append_document(std::string& out, const Json& json);

// The whole document that a json column holds in one image of a change, where it is neither null nor absent.
// A partial update is applied to the before-image. Throws if that was not logged.
Json document_in(Row image, std::size_t column, const Record& change);

}  // namespace millrace::changes

#pragma once

#include <string>

#include "changes/record.hpp"
#include "ddl/lexer.hpp"

namespace millrace::sink {

// How the source read a statement of this stream.
ddl::Dialect dialect_of(const changes::Ddl& statement, const changes::Start& stream);

// Its beginning, on one line, for a message. Not so if it could hold the hash of a password.
std::string quote_statement(const changes::Ddl& statement, const changes::Start& stream);

}  // namespace millrace::sink

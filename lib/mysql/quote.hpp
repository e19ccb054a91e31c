#pragma once

#include <string>
#include <string_view>

namespace millrace::mysql {

// `name`
std::string quote_name(std::string_view name);

// `db`.`table`
std::string quote_name(std::string_view db, std::string_view table);

// Appends 'bytes' with backslash escapes. The session must read statements as utf8mb4 or binary, and its
// sql_mode must lack NO_BACKSLASH_ESCAPES, as it does after connecting.
void append_string(std::string& sql, std::string_view bytes);

// Returns UTF-8 text as a literal that means the same under every sql_mode and client character set.
std::string quote_text(std::string_view text);

}  // namespace millrace::mysql

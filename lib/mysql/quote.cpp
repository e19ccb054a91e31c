#include "mysql/quote.hpp"

#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::mysql {

std::string quote_name(std::string_view name) { return sys::enclose(name, '`'); }

std::string quote_name(std::string_view db, std::string_view table) {
  return quote_name(db) + '.' + quote_name(table);
}

void append_string(std::string& sql, std::string_view bytes) {
  sql += '\'';
  std::size_t plain_from = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const char c = bytes[at];
    if (c != '\'' && c != '\\' && c != '\0') continue;
    sql.append(bytes.data() + plain_from, at - plain_from);
    sql += '\\';
    sql += c == '\0' ? '0' : c;
    plain_from = at + 1;
  }
  sql.append(bytes.substr(plain_from));
  sql += '\'';
}

std::string quote_text(std::string_view text) {
  std::string literal = "_utf8mb4 X'";
  sys::append_hex(literal, text);
  return literal + '\'';
}

}  // namespace millrace::mysql

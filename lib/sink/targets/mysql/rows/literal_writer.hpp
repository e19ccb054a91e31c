#pragma once

#include <functional>
#include <map>
#include <string>

#include "changes/codec/charset.hpp"
#include "changes/codec/record_json.hpp"
#include "sink/targets/mysql/rows/table_binding.hpp"

namespace millrace::sink::my {

// Writes values as SQL that stores exactly what the source stored. One thread at a time.
class LiteralWriter {
 public:
  // Sends bytes ahead of their statement, and returns the variable that holds them.
  using Upload = std::function<std::string(std::string_view bytes)>;

  // Throws Rejected for a value that its column cannot hold.
  void append(std::string& sql, const BoundColumn& field, const changes::Value& value);

  // The same for a value that is to be stored, and not only looked for.
  void append_stored(std::string& sql, const BoundColumn& field, const changes::Value& value);

  // The bytes that stored_bytes() gives for this value, which is not null. The column must have the source's
  // character set and labels.
  void append_bytes(std::string& out, const BoundColumn& field, const changes::Value& value);

  // A condition that holds for this value, and for no other that a collation takes for the same.
  void append_exact_match(std::string& sql, const BoundColumn& field, const changes::Value& value);

  // While there is one, long values go through it.
  void set_upload(Upload upload) { upload_ = std::move(upload); }

 private:
  std::string_view in_own_charset(const changes::Column& column, std::string_view text);
  void append_text(std::string& sql, const BoundColumn& field, std::string_view text);
  void append_string(std::string& sql, std::string_view charset, std::string_view bytes) const;
  void append_document(std::string& sql, const BoundColumn& field, std::string_view text,
                       const changes::Json& types) const;
  void append_diff(std::string& sql, const BoundColumn& field, const changes::Json& diff) const;

  std::map<std::string, changes::Charset, std::less<>> charsets_;
  std::string converted_;
  Upload upload_;
};

// An expression for the column's value as bytes, which differ whenever the values do.
std::string stored_bytes(const BoundColumn& field);

// MySQL's parser makes a double of every fraction in JSON text, and not always the nearest one. These are the
// further arguments of a JSON_REPLACE that puts such numbers right, and the values that `types` lists.
std::string json_corrections(std::string_view text, const changes::Json& types);

}  // namespace millrace::sink::my

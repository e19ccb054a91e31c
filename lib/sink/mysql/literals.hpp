#pragma once

#include <functional>
#include <map>
#include <string>

#include "changes/charset.hpp"
#include "changes/record_json.hpp"
#include "sink/mysql/binding.hpp"

namespace millrace::sink::my {

// Writes values as SQL that stores exactly what the source stored. One thread at a time.
class Literals {
 public:
  // Sends bytes ahead of their statement, and returns the variable that holds them.
  using Upload = std::function<std::string(std::string_view bytes)>;

  // Throws Rejected for a value that its column cannot hold.
  void append(std::string& sql, const Field& field, const changes::Value& value);

  // A condition that holds for this value, and for no other that a collation takes for the same.
  void append_exact_match(std::string& sql, const Field& field, const changes::Value& value);

  // While there is one, long values go through it.
  void set_upload(Upload upload) { upload_ = std::move(upload); }

 private:
  void append_text(std::string& sql, const Field& field, std::string_view text);
  void append_string(std::string& sql, std::string_view charset, std::string_view bytes) const;
  void append_document(std::string& sql, const Field& field, std::string_view text,
                       const changes::Json& types) const;
  void append_diff(std::string& sql, const Field& field, const changes::Json& diff) const;

  std::map<std::string, changes::Charset, std::less<>> charsets_;
  std::string converted_;
  Upload upload_;
};

// MySQL's parser makes a double of every fraction in JSON text, and not always the nearest one. These are the
// further arguments of a JSON_REPLACE that puts such numbers right, and the values that `types` lists.
std::string json_corrections(std::string_view text, const changes::Json& types);

}  // namespace millrace::sink::my

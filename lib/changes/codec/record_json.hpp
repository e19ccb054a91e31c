#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::changes {

// A JSON document as a tree, for what is rare enough not to need speed. Numbers keep their digits.
struct Json {
  enum class Kind : std::uint8_t { null, boolean, number, string, array, object };

  static constexpr int kDeepest =
      256;  // Of arrays and objects: room for the deepest value that a binlog may hold.

  Kind kind = Kind::null;
  std::string text;            // A string's content, or any other scalar as it was written.
  std::string name;            // If this is a member of an object.
  std::vector<Json> children;  // Elements or members, in order.

  // Throws a sys::Error that says what is wrong with `document`.
  static Json parse(std::string_view document);

  // A member that is missing is null, so its text is empty and it has no children.
  const Json& operator[](std::string_view member) const;

  // Returns the text of a member. Throws if that is missing or empty.
  const std::string& required(std::string_view member) const;

  bool is_null() const { return kind == Kind::null; }
  bool is_true() const { return kind == Kind::boolean && text == "true"; }

  // The texts of an array's elements.
  std::vector<std::string> texts() const;
};

// Whether `text` is a number by JSON's grammar, which SQL reads as a number too.
bool is_number(std::string_view text);

}  // namespace millrace::changes

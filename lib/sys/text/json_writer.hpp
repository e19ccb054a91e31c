#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace millrace::sys {

// Builds one JSON document on one line, placing its commas and checking that all its text is UTF-8.
// Rows are written with append_json_string() instead, which is faster and checks nothing.
//
//   JsonWriter json;
//   json.begin_object().field("version", 1).field("tables", names).end_object();
//   return json.text();
class JsonWriter {
 public:
  // Says what happens to text that is not UTF-8. Data that will be read back must be refused, with an Error.
  // In a report for people, each invalid byte may be replaced with U+FFFD.
  enum class InvalidText { refuse, replace };

  explicit JsonWriter(InvalidText invalid_text = InvalidText::refuse);
  JsonWriter(JsonWriter&&) noexcept;
  JsonWriter& operator=(JsonWriter&&) noexcept;
  ~JsonWriter();

  JsonWriter& begin_object();
  JsonWriter& end_object();
  JsonWriter& begin_array();
  JsonWriter& end_array();

  // Names the next value of an object.
  JsonWriter& key(std::string_view name);

  // Writes text, a bool, a number, or a container of these as an array. An empty optional, an infinity and
  // NaN are written as null.
  template <typename Value>
  JsonWriter& value(const Value& content) {
    if constexpr (std::same_as<Value, std::nullopt_t>) {
      return raw("null");
    } else if constexpr (std::convertible_to<const Value&, std::string_view>) {
      return string(content);
    } else if constexpr (std::same_as<Value, bool>) {
      return raw(content ? "true" : "false");
    } else if constexpr (std::floating_point<Value>) {
      return number(static_cast<double>(content));
    } else if constexpr (std::integral<Value>) {
      return number(std::conditional_t<std::is_signed_v<Value>, std::int64_t, std::uint64_t>{content});
    } else if constexpr (requires { content.has_value(); }) {
      return content ? value(*content) : value(std::nullopt);
    } else {
      begin_array();
      for (const auto& item : content) value(item);
      return end_array();
    }
  }

  template <typename Value>
  JsonWriter& field(std::string_view name, const Value& content) {
    return key(name).value(content);
  }

  // Leaves the field out if the text or container is empty.
  template <typename Value>
  JsonWriter& field_unless_empty(std::string_view name, const Value& content) {
    return content.empty() ? *this : field(name, content);
  }

  // Writes a value that is already JSON, without checking it.
  JsonWriter& raw(std::string_view json);

  // Returns what has been written so far.
  const std::string& text() const;

  // Returns `object`, a JSON object with at least one field, with the fields of this writer's object added.
  std::string appended_to(std::string_view object) const;

 private:
  JsonWriter& string(std::string_view text);
  JsonWriter& number(std::int64_t number);
  JsonWriter& number(std::uint64_t number);
  JsonWriter& number(double number);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::sys

#include "sys/text/json_writer.hpp"

// RapidJSON 1.1 adds an offset to the null pointer of its empty stack, and only compares the result.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/writer.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include <cmath>
#include <limits>

#include "sys/error.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::sys {
namespace {

constexpr std::size_t kLongestExcerpt = 100;

// Adapts a std::string to RapidJSON's output stream.
struct StringOutput {
  using Ch = char;
  void Put(char c) { text += c; }
  void Flush() {}
  std::string text;
};

}  // namespace

struct JsonWriter::State {
  InvalidText invalid_text = InvalidText::refuse;
  StringOutput output;
  rapidjson::Writer<StringOutput> writer{output};
};

JsonWriter::JsonWriter(InvalidText invalid_text) : state_(std::make_unique<State>()) {
  state_->invalid_text = invalid_text;
}

JsonWriter::JsonWriter(JsonWriter&&) noexcept = default;
JsonWriter& JsonWriter::operator=(JsonWriter&&) noexcept = default;
JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::begin_object() {
  state_->writer.StartObject();
  return *this;
}

JsonWriter& JsonWriter::end_object() {
  state_->writer.EndObject();
  return *this;
}

JsonWriter& JsonWriter::begin_array() {
  state_->writer.StartArray();
  return *this;
}

JsonWriter& JsonWriter::end_array() {
  state_->writer.EndArray();
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) { return string(name); }

JsonWriter& JsonWriter::raw(std::string_view json) {
  // RapidJSON writes only the separator. It uses the type only to tell keys from values.
  state_->writer.RawValue("", 0, rapidjson::kNullType);
  state_->output.text += json;
  return *this;
}

const std::string& JsonWriter::text() const { return state_->output.text; }

std::string JsonWriter::appended_to(std::string_view object) const {
  const std::string_view fields = std::string_view(text()).substr(1);
  return fmt::format("{}{}{}", object.substr(0, object.rfind('}')), fields == "}" ? "" : ",", fields);
}

// RapidJSON's own validation is not used, because it reads past the end of text that stops inside a
// character.
JsonWriter& JsonWriter::string(std::string_view text) {
  std::string repaired;
  if (!is_utf8(text)) {
    if (state_->invalid_text == InvalidText::refuse) {
      fail("'{}' is not UTF-8, which JSON requires; convert it to UTF-8",
           replace_invalid_utf8(text.substr(0, kLongestExcerpt)));
    }
    text = repaired = replace_invalid_utf8(text);
  }
  if (text.size() > std::numeric_limits<rapidjson::SizeType>::max()) fail("a JSON string is limited to 4G");
  state_->writer.String(text.empty() ? "" : text.data(), static_cast<rapidjson::SizeType>(text.size()));
  return *this;
}

JsonWriter& JsonWriter::number(std::int64_t number) {
  state_->writer.Int64(number);
  return *this;
}

JsonWriter& JsonWriter::number(std::uint64_t number) {
  state_->writer.Uint64(number);
  return *this;
}

// RapidJSON would write a count of 5 as 5.0.
JsonWriter& JsonWriter::number(double number) {
  return raw(std::isfinite(number) ? fmt::format("{}", number) : "null");
}

}  // namespace millrace::sys

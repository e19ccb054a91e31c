#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "binlog/events/byte_reader.hpp"
#include "changes/codec/values.hpp"

namespace millrace::binlog {

// Decodes the values of JSON columns, which the binlog holds in MySQL's binary format, into JSON text as the
// server would print it. Its buffers are reused between values.
class JsonDecoder {
 public:
  // Returns the text of a document. That and types() are valid until the next call.
  std::string_view decode(std::string_view binary);

  // The values in the last document whose SQL type the text does not show.
  std::span<const changes::JsonType> types() const { return types_; }

  // These append a document, or a partial update of one, as a value of the stream.
  void append_document(std::string& out, std::string_view binary);
  void append_diff(std::string& out, std::string_view binary);

 private:
  // One member name or array index in the path to the current value.
  struct PathStep {
    bool is_member;
    std::string_view key;
    std::size_t index;
  };

  void print_value(std::uint8_t type, ByteReader in);
  void print_container(std::string_view bytes, bool is_object, std::size_t width);
  void print_opaque(ByteReader in);
  void note_type(std::string_view type);
  std::string_view claim(std::string_view bytes);

  std::size_t unclaimed_ = 0;  // How many bytes of the document no value has used yet.
  std::string text_;
  std::vector<PathStep> path_;
  std::vector<changes::JsonType> types_;
};

}  // namespace millrace::binlog

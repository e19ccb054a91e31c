#include "binlog/events/json_decoder.hpp"

#include <doctest/doctest.h>

#include "hex.hpp"

namespace millrace::binlog {
namespace {

using doctest::Contains;

std::string document(const std::string& binary) {
  std::string out;
  JsonDecoder().append_document(out, binary);
  return out;
}

// Arrays inside each other, in each of which `width` entries point to the one next array.
std::string nested(int depth, std::size_t width) {
  std::string inner = from_hex("0000 0400");
  while (--depth > 0) {
    const std::size_t header = 4 + 3 * width;
    std::string outer;
    append_little(outer, width, 2);
    append_little(outer, header + inner.size(), 2);
    for (std::size_t i = 0; i < width; ++i) append_little(outer += '\2', header, 2);
    inner.insert(0, outer);
  }
  return '\2' + inner;
}

TEST_CASE("binary JSON prints as the server prints it") {
  const std::pair<const char*, const char*> cases[] = {
      {"00 0200 2000 12000100 13000100 050100 021400 61 62 0200 0c00 040100 0c0a00 0178",
       R"("{\"a\": 1, \"b\": [true, \"x\"]}")"},
      {"01 01000000 14000000 130000000100 0400000000 6b", R"("{\"k\": null}")"},
      {"03 01000000 0d000000 0770110100", R"("[70000]")"},
      {"0a ffffffffffffffff", R"("18446744073709551615")"},
      {"0b 000000000000f03f", R"("1.0")"},
      {"0f f6 04 0402 8732", R"("7.50")"},
      {"02 0100 1100 0f0700 0a 08 000000000046c919",
       R"({"tag":"json","text":"[\"2031-02-03\"]","types":[{"path":"$[0]","type":"date"}]})"},
      {"0f fc 01 61",
       R"({"tag":"json","text":"\"base64:type252:YQ==\"","types":[{"path":"$","type":"opaque"}]})"},
  };
  for (const auto& [binary, want] : cases) CHECK(document(from_hex(binary)) == want);
}

TEST_CASE("a partial update lists its changes") {
  std::string out;
  JsonDecoder().append_diff(out, from_hex("00 03242e61 03050900 02 03242e62"));
  CHECK(out == R"({"tag":"json-diff","changes":[{"op":"replace","path":"$.a","value":"9"},)"
               R"({"op":"remove","path":"$.b"}]})");
}

TEST_CASE("a JSON value may nest 200 deep") {
  CHECK(document(nested(200, 1)) == '"' + std::string(200, '[') + std::string(200, ']') + '"');
  CHECK_THROWS_WITH(document(nested(201, 1)), Contains("more than 200 deep"));
}

TEST_CASE("a JSON value that contains itself, or uses a part twice, is refused") {
  CHECK_THROWS_WITH(document(from_hex("02 0100 0700 020000")), Contains("overlap"));
  CHECK_THROWS_WITH(document(nested(100, 2)), Contains("overlap"));
  CHECK_THROWS_WITH(document(from_hex("02 0200 2b00 0c0a00 0c0a00 20") + std::string(32, 'a')),
                    Contains("overlap"));
}

}  // namespace
}  // namespace millrace::binlog

#include "sys/text/json_writer.hpp"

#include <doctest/doctest.h>

#include <limits>
#include <vector>

#include "sys/error.hpp"

using namespace millrace::sys;
using namespace std::literals;

TEST_CASE("JSON: every kind of value is written on one line") {
  JsonWriter json;
  json.begin_object().field("text", "a\"\\\n\0é"sv).field("empty", std::string_view()).field("flag", true);
  json.field("least", INT64_MIN).field("most", UINT64_MAX).field("small", std::uint8_t{7});
  json.field("reals", std::vector{5.0, 0.25, std::numeric_limits<double>::infinity()});
  json.field("none", std::optional<int>()).field("some", std::optional("x"s));
  json.field_unless_empty("absent", ""s).field_unless_empty("list", std::vector{"a"s, "b"s});
  json.key("raw").begin_array().raw("1.50").raw("{}").end_array().end_object();
  CHECK(json.text() ==
        R"({"text":"a\"\\\n\u0000é","empty":"","flag":true,"least":-9223372036854775808,)"
        R"("most":18446744073709551615,"small":7,"reals":[5,0.25,null],"none":null,"some":"x",)"
        R"("list":["a","b"],"raw":[1.50,{}]})");
}

TEST_CASE("JSON: fields are added to an existing object") {
  CHECK(JsonWriter().begin_object().field("b", 2).end_object().appended_to(R"({"a":{}} )") ==
        R"({"a":{},"b":2})");
  CHECK(JsonWriter().begin_object().end_object().appended_to(R"({"a":1})") == R"({"a":1})");
}

TEST_CASE("JSON: text that is not UTF-8 is refused or replaced") {
  for (const std::string_view invalid : {"caf\xe9", "\xc3", "\xc0\x80", "\xed\xa0\x80"}) {
    CHECK_THROWS_AS(JsonWriter().value(invalid), Error);
    CHECK_THROWS_AS(JsonWriter().begin_object().key(invalid), Error);
  }
  CHECK(JsonWriter(JsonWriter::InvalidText::replace).value("\xe9t\xc3\xa9\xe2\x82").text() ==
        "\"\ufffdté\ufffd\ufffd\"");
}

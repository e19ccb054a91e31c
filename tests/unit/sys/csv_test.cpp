#include "sys/text/csv.hpp"

#include <doctest/doctest.h>

#include <random>

#include "sys/error.hpp"

using namespace millrace::sys;
using Fields = std::vector<std::string_view>;

TEST_CASE("a CSV record loses its quotes and its line end") {
  CsvParser parser;
  const std::string_view text = "a,\"b,\n\"\"c\"\"\", \"d\" ,5\" disk, e ,\r\nnext\n";
  CHECK(text.substr(parser.parse(text)) == "next\n");
  CHECK(parser.fields() == Fields{"a", "b,\n\"c\"", "d", "5\" disk", " e ", ""});
}

TEST_CASE("a CSV record needs its line end, and nothing may follow a closing quote") {
  CsvParser parser(';');
  for (const char* text : {"", "a;b", "\"a\n", "\"a\"", "\"a\"\"\n", "\"a\"\r"})
    CHECK(parser.parse(text) == 0);
  CHECK_THROWS_AS(parser.parse("\"a\",b\n"), Error);
}

TEST_CASE("the end of a CSV record is found from inside quotes too") {
  CHECK(csv_record_end("x\ny\",z\nw\n", ',', true) == 7);
  CHECK(csv_record_end("x\ny\",z\nw\n", ',') == 2);
}

TEST_CASE("a CSV row with too many fields is refused") {
  CHECK_THROWS_WITH_AS(CsvParser().parse(std::string(kMostFields, ',') + '\n'),
                       "the row has more than 10000000 fields", Error);
}

TEST_CASE("the CSV scanner and parser agree on where a record ends") {
  std::mt19937 random(1);
  CsvParser parser;
  int whole = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string text(random() % 12, ' ');
    for (char& letter : text) letter = "a,\"\"\n\r "[random() % 7];
    try {
      const std::size_t size = parser.parse(text);
      REQUIRE(csv_record_end(text, ',') == (size == 0 ? std::string::npos : size));
      whole += size > 0;
    } catch (const Error&) {
      continue;
    }
  }
  CHECK(whole > 1000);
}

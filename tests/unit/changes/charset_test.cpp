#include "changes/codec/charset.hpp"

#include <doctest/doctest.h>

#include "sys/error.hpp"

using namespace millrace;
using namespace std::string_view_literals;

TEST_CASE("text converts to what the server shows, and back") {
  struct Case {
    std::string_view charset, bytes, text;
  };
  for (const Case& sample :
       std::initializer_list<Case>{{"latin1", "plain text \x80\x93\xe9\x81!", "plain text €“é\u0081!"},
                                   {"swe7", "$a[{", "$aÄä"},
                                   {"keybcs2", "\x80\xab", "ČŔ"},
                                   {"gbk", "\xca\xfd\xbe\xdd", "数据"},
                                   {"sjis", "\\~\x83\x5c", "\\~ソ"},
                                   {"big5", "\xc7\x40", "エ"},
                                   {"utf16", "\0A\xd8\x3d\xde\x80"sv, "A🚀"},
                                   {"utf8mb4", "é", "é"}}) {
    CAPTURE(sample.charset);
    const changes::Charset charset(sample.charset);
    std::string text, bytes;
    CHECK(charset.to_utf8(sample.bytes, text));
    CHECK(text == sample.text);
    CHECK(charset.from_utf8(sample.text, bytes));
    CHECK(bytes == sample.bytes);
  }
}

TEST_CASE("bytes that would not come back are not converted") {
  using Case = std::pair<std::string_view, std::string_view>;
  for (const auto& [name, bytes] :
       {Case{"ascii", "a\x80"}, Case{"cp932", "a\xed\x40"}, Case{"gbk", "a\xca"}, Case{"ucs2", "\xd8\x3d"},
        Case{"armscii8", "a\xa4"}, Case{"utf8mb3", "a\xed\xa0\x80"}}) {
    std::string out = "kept";
    CHECK(!changes::Charset(name).to_utf8(bytes, out));
    CHECK(out == "kept");
  }
}

TEST_CASE("text that a set cannot hold, and unknown sets, are refused") {
  std::string out;
  CHECK(!changes::Charset("latin1").from_utf8("a数", out));
  CHECK(!changes::Charset("gbk").from_utf8("a🚀", out));
  CHECK(out.empty());
  CHECK_THROWS_AS(changes::Charset("ebcdic"), sys::Error);
}

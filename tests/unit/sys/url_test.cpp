#include "sys/text/url.hpp"

#include <doctest/doctest.h>

using namespace millrace::sys;

TEST_CASE("a URL's credentials end at the last @") {
  const Url url = Url::parse("DB://me:a@b/c?d:e@one:1,[::1]/my db?x=1").value();
  CHECK((url.scheme == "db" && url.user == "me" && url.password == "a@b/c?d:e"));
  CHECK((url.hosts == "one:1,[::1]" && url.path == "my db" && url.query == "x=1"));
  CHECK(!Url::parse("db://me@host").value().password);
  CHECK(!Url::parse("db://host").value().credentials);
  CHECK(Url::parse("db://host?id=a@b", Url::Credentials::none).value().query == "id=a@b");
  CHECK(!Url::parse("db:/host"));
}

TEST_CASE("a URL's options are decoded, and may be typed without escapes") {
  std::string seen;
  for (const auto& [name, value] : Url::parse("db://h?a=/x y#+é=&&b&c=&d=%26%zz%4%0A%&=e&").value().options())
    seen += name + '<' + value.value_or("none") + '>';
  CHECK(seen == "a</x y#+é=>b<none>c<>d<&%zz%4\n%><e>");
  CHECK(percent_decoded("%%41+%2%42%") == "%A+%2B%");
}

TEST_CASE("endpoints") {
  for (const char* text : {"", "host", "host:1", ":65535", "[::1]", "[fe80::1%eth0]:7"})
    CHECK(Endpoint::parse(text).value().text() == text);
  CHECK(Endpoint::parse("[::1]:7").value().host == "::1");
  for (const char* text : {"h:", "h:0", "h:65536", "u:secret", "u:secret:1", "::1", "[::1", "h;pwd=x", "u@h"})
    CHECK_MESSAGE(!Endpoint::parse(text), text);
}

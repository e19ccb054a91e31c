#include "sys/process/host.hpp"

#include <doctest/doctest.h>

using millrace::sys::is_loopback;

TEST_CASE("only a name that cannot lead elsewhere is loopback") {
  for (const char* host : {"localhost", "LocalHost", "127.0.0.1", "127.8.9.10", "::1", "0:0:0:0:0:0:0:1"})
    CHECK(is_loopback(host));
  for (const char* host : {"", "127.0.0.1.example.org", "localhost.example.org", "128.0.0.1", "::2"})
    CHECK_FALSE(is_loopback(host));
}

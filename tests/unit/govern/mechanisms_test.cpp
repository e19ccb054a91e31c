#include <doctest/doctest.h>

#include "govern/rate.hpp"
#include "sys/error.hpp"

using namespace millrace;
using namespace millrace::govern;
using namespace std::chrono_literals;

TEST_CASE("a rate is a count for each period") {
  CHECK(parse_rate("10/s") == Rate{10, 1s});
  CHECK(parse_rate("100/5m") == Rate{100, 5min});
  CHECK(parse_rate("1/500ms") == Rate{1, 500ms});
  CHECK(parse_rate("2 / Hour") == Rate{2, 1h});
  CHECK(parse_rate("3/60") == Rate{3, 1min});
  for (const char* bad :
       {"", "10", "10/", "/s", "0/s", "-1/s", "1.5/s", "1/0s", "1/s/s", "1/x", "1/30000d"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_rate(bad), sys::UsageError);
  }
}

TEST_CASE("a leaky bucket spaces permits evenly, and saves nothing up") {
  Bucket bucket;
  for (int n = 0; n < 5; ++n) CHECK(bucket.reserve({10, 1s}, 1, 1h) == n * 100ms);
  CHECK(bucket.reserve({10, 1s}, 1, 2h) == 0s);
  CHECK(bucket.reserve({10, 1s}, 1, 2h + 30ms) == 70ms);
}

TEST_CASE("a burst passes at once, and refills at the rate") {
  Bucket bucket;
  for (int n = 0; n < 3; ++n) CHECK(bucket.reserve({3, 1s}, 3, 1h) == 0s);
  CHECK(bucket.next_permit({3, 1s}, 3, 1h) == 1h + 333'333'334ns);
  for (int n = 0; n < 3; ++n) CHECK(bucket.reserve({3, 1s}, 3, 5h) == 0s);
  CHECK(bucket.reserve({3, 1s}, 3, 5h) > 0s);
}

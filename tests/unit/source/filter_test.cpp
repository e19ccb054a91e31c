#include "source/filter.hpp"

#include <doctest/doctest.h>

#include "mysql/system_schemas.hpp"
#include "sys/error.hpp"

namespace millrace::source {
namespace {

TEST_CASE("a filter matches database and table apart") {
  const Filter filter({"shop.*", "l?g.a\\*", "x\\.y.z.z"}, {"*.tmp_*"});
  CHECK(filter.accepts("shop", "a.b"));
  CHECK(filter.accepts("lög", "a*"));
  CHECK(filter.accepts("x.y", "z.z"));
  CHECK(!filter.accepts("log", "ab"));
  CHECK(!filter.accepts("shop", "tmp_1"));
  CHECK(!filter.accepts("shop.a", "b"));
  CHECK(Filter().accepts("sys", "orders"));
  const Filter of_mysql({}, {}, mysql::is_system_schema);
  CHECK(!of_mysql.accepts("mysql", "user"));
  CHECK(!of_mysql.accepts_some_of("sys"));
  CHECK(!Filter().accepts("millrace", "task"));
  CHECK(filter.accepts_some_of("log"));
  CHECK(!Filter({}, {"old.*"}).accepts_some_of("old"));
  CHECK_THROWS_AS(Filter({"shop"}, {}), sys::UsageError);
}

TEST_CASE("a filter is wider if it may pass another table") {
  const Filter copy({"shop.*", "log.a?"}, {"shop.tmp*"});
  const std::pair<Filter, bool> cases[] = {
      {copy, false},
      {Filter({"shop.order*", "log.ab"}, {}), false},
      {Filter({"shop.*"}, {"*.t*"}), false},
      {Filter({"shop.*"}, {}), true},
      {Filter({"shop.*p"}, {}), true},
      {Filter({"log.a*"}, {}), true},
      {Filter(), true},
  };
  for (const auto& [filter, want] : cases) CHECK(filter.is_wider_than(copy) == want);
}

}  // namespace
}  // namespace millrace::source

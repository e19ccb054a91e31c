#include "binlog/grants.hpp"

#include <doctest/doctest.h>

namespace millrace::binlog {
namespace {

TEST_CASE("a privilege counts on the scope that SHOW GRANTS names") {
  const Grants grants({
      "GRANT `reader`@`%`,`other`@`%` TO `u`@`%`",
      "GRANT PROXY ON ``@`%` TO `u`@`%`",
      "SET DEFAULT ROLE `reader` FOR `u`@`%`",
      "GRANT ALL PRIVILEGES ON PROCEDURE `e`.`t` TO `u`@`%`",
      "GRANT REPLICATION SLAVE, SELECT ON *.* TO `u`@`%` IDENTIFIED BY PASSWORD '*00'",
      "REVOKE SELECT ON `hr`.* FROM `u`@`%`",
      "GRANT ALL PRIVILEGES ON `my\\_db`.* TO `u`@`%`",
      "GRANT INSERT (`a`, `b`), TRIGGER ON `d`.`t` TO `u`@`%`",
  });
  CHECK(grants.has("SELECT"));
  CHECK(grants.has("SELECT", {"d", "t"}));
  CHECK(!grants.has("SELECT", {"hr", "t"}));
  CHECK(!grants.has("INSERT", {"d", "t"}));
  CHECK(!grants.has("TRIGGER"));
  CHECK(grants.has("TRIGGER", {"d", "t"}));
  CHECK(grants.has("TRIGGER", {"my_db", "t"}));
  CHECK(!grants.has("TRIGGER", {"d", "u"}));
  CHECK(!grants.has("TRIGGER", {"e", "t"}));
}

}  // namespace
}  // namespace millrace::binlog

#include <doctest/doctest.h>

#include "binlog/mask/declarations.hpp"
#include "sys/error.hpp"

namespace millrace::binlog::mask {
namespace {

std::string outcome(std::string_view sql) {
  Rules rules;
  rules.add(Treatment::mask, "d.t.m|É*");
  rules.add(Treatment::drop, "d.t.x");
  try {
    return redeclare(sql, "d", ddl::Dialect(), rules);
  } catch (const sys::Error& error) {
    return error.what();
  }
}

TEST_CASE("hidden columns are declared so that a target can hold what is left of them") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"CREATE TABLE u (m INT /* stays */)", "CREATE TABLE u (m INT /* stays */)"},
      {"CREATE TABLE t (M INT NOT NULL AUTO_INCREMENT PRIMARY KEY, x INT UNSIGNED NOT NULL DEFAULT 1, `état` "
       "ENUM('a'))",
       "CREATE TABLE t (M CHAR(64) NOT NULL PRIMARY KEY, x INT UNSIGNED NULL, `état` CHAR(64) NULL)"},
      {"CREATE TABLE t (m TEXT, UNIQUE KEY k (m(200)), CHECK (m <> ''))",
       "CREATE TABLE t (m CHAR(64) NULL, UNIQUE KEY k (m), CHECK (1 = 1))"},
      {"ALTER TABLE t ADD x INT", "ALTER TABLE t ADD x INT NULL"},
      {"ALTER TABLE t CHANGE m m DATE /*!80023 INVISIBLE */ AFTER a, ADD (b INT, x POINT NOT NULL)",
       "ALTER TABLE t CHANGE m m CHAR(64) NULL AFTER a, ADD (b INT, x CHAR(64) NULL)"},
      {"CREATE SPATIAL INDEX i ON t (x)", "CREATE INDEX i ON t (x)"},
      {"ALTER TABLE t DROP m, ADD n INT DEFAULT 1", "ALTER TABLE t DROP m, ADD n INT DEFAULT 1"},
      {"RENAME TABLE t TO _t_old, _t_new TO t", "RENAME TABLE t TO _t_old, _t_new TO t"},
  };
  for (const auto& [sql, wanted] : cases) CHECK(outcome(sql) == wanted);
}

TEST_CASE("a statement that takes data out from under its rule is refused") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"ALTER TABLE t CHANGE m n INT", "renamed to n"},
      {"ALTER TABLE t RENAME COLUMN x TO m", "renamed to m"},
      {"ALTER TABLE t RENAME TO u", "d.u"},
      {"CREATE TABLE u LIKE t", "d.u"},
      {"ALTER TABLE t ADD n TEXT AS (LOWER(m))", "computed from m"},
      {"ALTER TABLE t ADD n TEXT DEFAULT (x)", "computed from x"},
      {"ALTER TABLE t ALTER n SET DEFAULT (x)", "computed from x"},
      {"CREATE TABLE t (x INT, PRIMARY KEY (x))", "in the key"},
      {"CREATE TABLE u (n INT, FOREIGN KEY (n) REFERENCES t (m))", "foreign key"},
  };
  for (const auto& refusal : cases) {
    const std::string message = outcome(refusal.first);
    CHECK_MESSAGE(message.find(refusal.second) != std::string::npos, message);
  }
}

TEST_CASE("without a list of tables, a rule that nearly names one with its column is refused") {
  const std::pair<std::string, bool> cases[] = {
      {"shop.customers.email", false}, {"Shop.Customers.email", true}, {"shop.customer.email", true},
      {"shpo.customers.*mail", true},  {"shop.customer.phone", false}, {"shop.suppliers.email", false},
      {"shop.custmer*.email", false}};
  changes::Table table;
  table.name = {"shop", "customers"};
  table.columns.emplace_back().name = "email";
  for (const auto& one : cases) {
    CAPTURE(one.first);
    Rules rules;
    rules.add(Treatment::drop, one.first);
    if (one.second) {
      CHECK_THROWS_WITH(rules.check_table(table), doctest::Contains("may be meant for shop.customers"));
    } else {
      CHECK_NOTHROW(rules.check_table(table));
    }
  }
}

}  // namespace
}  // namespace millrace::binlog::mask

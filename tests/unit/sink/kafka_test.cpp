#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

#include "sink/sql_adapter.hpp"
#include "sink/targets/kafka/last_message.hpp"

namespace millrace::sink::kafka {
namespace {

// The last change that `sql` makes, where only the table that `definition` creates is known.
changes::SchemaChange statement(const std::string& sql, const std::string& definition = "") {
  changes::KnownSchema known;
  if (!definition.empty()) known.tables[{"shop", "t"}] = read_stored_definition(definition, {"shop", "t"});
  return changes_of({"shop", sql}, {}, known).back();
}

TEST_CASE("a cascade is refused unless the stream has only inserts") {
  const auto added = statement("ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES p (id) on update cascade");
  CHECK_THROWS_WITH(refuse_cascades(added, {}), doctest::Contains("cascade to shop.t"));
  changes::Start inserts;
  inserts.ops = {"insert", "ddl"};
  CHECK_NOTHROW(refuse_cascades(added, inserts));
  CHECK_NOTHROW(refuse_cascades(statement("CREATE TABLE t (s TEXT COMMENT 'ON DELETE CASCADE')"), {}));
}

std::string difference(const std::string& definition, const std::string& clause) {
  return difference_in(statement("ALTER TABLE t " + clause, definition));
}

TEST_CASE("an ALTER TABLE may not make earlier messages differ from the rows") {
  const std::string table =
      "CREATE TABLE t (id INT NOT NULL, code VARCHAR(9) NOT NULL, n INT, d DECIMAL(5,2), e ENUM('a','b'),"
      " g INT AS (n + 1), UNIQUE u (id), UNIQUE v (code), KEY k (n)) CHARSET utf8mb4";
  for (const char* clause :
       {"ADD x INT FIRST", "ADD x TEXT DEFAULT NULL", "MODIFY id BIGINT NOT NULL",
        "CHANGE code code VARCHAR(99) NOT NULL", "MODIFY e ENUM('a','b','c')", "ALTER n SET DEFAULT 3",
        "DROP INDEX k", "ADD PRIMARY KEY (id)", "ENGINE = MyISAM"}) {
    CAPTURE(clause);
    CHECK(difference(table, clause) == "");
  }
  const std::pair<const char*, const char*> refused[] = {
      {"ADD x INT DEFAULT 3", "fills the new column x of"},
      {"ADD x INT NOT NULL", "fills the new column x of"},
      {"ADD x INT AS (n * 2)", "fills the new column x of"},
      {"DROP d", "drops the column d of"},
      {"DROP d, ADD d INT", "drops the column d of"},
      {"RENAME COLUMN d TO x", "renames the column d of"},
      {"MODIFY d DECIMAL(5,1)", "may change the values in the column d of"},
      {"MODIFY n INT NOT NULL", "may change the values in the column n of"},
      {"MODIFY g INT AS (n + 2)", "may change the values in the column g of"},
      {"CONVERT TO CHARACTER SET latin1", "may change the values in the column code of"},
      {"DROP INDEX u", "changes the key of"},
      {"ADD PRIMARY KEY (code)", "changes the key of"}};
  for (const auto& [clause, cause] : refused) CHECK(difference(table, clause) == cause);
}

TEST_CASE("without a table's definition, only new columns of NULL and plain indexes are safe") {
  CHECK(difference("", "ADD x INT, ADD INDEX (x)") == "");
  CHECK(difference("", "ADD x INT DEFAULT 3") == "fills the new column x of");
  CHECK(difference("", "MODIFY id BIGINT") == "may change the columns or the key of");
}

}  // namespace
}  // namespace millrace::sink::kafka

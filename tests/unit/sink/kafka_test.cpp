#include <doctest/doctest.h>

#include "sink/targets/kafka/last_message.hpp"

namespace millrace::sink::kafka {
namespace {

using Names = std::vector<changes::TableName>;

changes::Ddl statement(const char* sql) { return {"shop", sql, {}, {}}; }

TEST_CASE("statements that remove or move rows without naming them") {
  const Names t{{"shop", "t"}};
  CHECK(effect_of(statement("DROP DATABASE shop"), {}).emptied == Names{{"shop", ""}});
  CHECK(effect_of(statement("DROP TEMPORARY TABLE t"), {}).emptied.empty());
  CHECK(effect_of(statement("DROP VIEW t"), {}).emptied.empty());
  for (const char* sql :
       {"ALTER TABLE t RENAME TO u", "ALTER TABLE t DROP PARTITION p", "ALTER IGNORE TABLE t ADD UNIQUE (n)"})
    CHECK(effect_of(statement(sql), {}).displaced == t);
  const StatementEffect added = effect_of(statement("ALTER TABLE t ADD at TIMESTAMP ON UPDATE NOW()"), {});
  CHECK(added.emptied.size() + added.displaced.size() + added.altered.size() == 0);
}

TEST_CASE("a cascade is refused unless the stream has only inserts") {
  const auto added = statement("ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES p (id) on update cascade");
  CHECK_THROWS_WITH(effect_of(added, {}), doctest::Contains("cascade to shop.t"));
  changes::Start inserts;
  inserts.ops = {"insert", "ddl"};
  CHECK_NOTHROW(effect_of(added, inserts));
  CHECK_NOTHROW(effect_of(statement("CREATE TABLE t (s TEXT COMMENT 'ON DELETE CASCADE')"), {}));
}

TEST_CASE("an ALTER TABLE changes the key if a message would spell it in another way") {
  const auto changes = [](const std::string& clause) {
    return changes_key(statement(("ALTER TABLE t " + clause).c_str()), {}, R"({"id":7,"code":"a"})");
  };
  for (const char* clause :
       {"DROP PRIMARY KEY", "DROP COLUMN `code`", "RENAME COLUMN id TO n", "CHANGE id ID INT",
        "MODIFY id VARCHAR(9)", "ADD n INT, MODIFY COLUMN code INT"}) {
    CAPTURE(clause);
    CHECK(changes(clause));
  }
  for (const char* clause : {"MODIFY id BIGINT", "CHANGE code code VARCHAR(99)", "DROP n, CHANGE a b INT"}) {
    CAPTURE(clause);
    CHECK(!changes(clause));
  }
}

}  // namespace
}  // namespace millrace::sink::kafka

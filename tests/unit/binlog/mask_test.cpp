#include <doctest/doctest.h>

#include "binlog/mask/alterations.hpp"
#include "binlog/mask/copied.hpp"
#include "binlog/mask/declarations.hpp"
#include "binlog/mask/defaults.hpp"
#include "binlog/mask/selected.hpp"
#include "binlog/mask/sql_redactor.hpp"
#include "changes/codec/record_fields.hpp"
#include "ddl/schema_changes.hpp"
#include "sys/error.hpp"

namespace millrace::binlog::mask {
namespace {

const ddl::SessionContext kContext{"d", ddl::Dialect()};

source::RedactionRules usual_rules() {
  source::RedactionRules rules;
  rules.add(Treatment::mask, "d.t.m|É*");
  rules.add(Treatment::drop, "d.t.x");
  return rules;
}

std::string outcome(std::string_view sql) try {
  return redeclare(sql, "d", ddl::Dialect(), usual_rules());
} catch (const sys::Error& error) {
  return error.what();
}

// "passes", "is left out" or the refusal, for ALTER TABLE t `change` after CREATE TABLE t `definition`.
std::string alteration(const std::string& definition, const std::string& change, bool is_strict = false) try {
  ddl::Catalog catalog;
  if (!definition.empty()) catalog.apply("CREATE TABLE t " + definition, kContext);
  const LoggedStatement statement{{"d", "ALTER TABLE t " + change}, is_strict ? 1U << 21 : 0};
  const auto no_source = [](const ddl::Name&) { return nullptr; };
  return admit_alteration(usual_rules(), statement, kContext, catalog, no_source) ? "passes" : "is left out";
} catch (const sys::Error& error) {
  return error.what();
}

TEST_CASE("a masked column may change its type only if its values keep their text") {
  enum Passes { always, if_strict, never };
  const std::tuple<std::string, std::string, Passes> cases[] = {
      {"INT", "BIGINT", always},
      {"INT UNSIGNED", "INT", if_strict},
      {"INT", "INT NOT NULL", if_strict},
      {"INT", "VARCHAR(20)", if_strict},
      {"VARCHAR(9)", "TEXT", always},
      {"VARCHAR(9)", "VARCHAR(5)", if_strict},
      {"VARCHAR(9)", "CHAR(9)", never},
      {"VARCHAR(9)", "INT", never},
      {"TEXT CHARSET latin1", "TEXT CHARSET utf8mb4", always},
      {"TEXT CHARSET utf8mb4", "TEXT CHARSET latin1", if_strict},
      {"DECIMAL(5,1)", "DECIMAL(7,1)", always},
      {"DECIMAL(5,1)", "DECIMAL(6,2)", never},
      {"DATE", "DATETIME", never},
      {"FLOAT", "DOUBLE", never},
      {"BINARY(4)", "BINARY(8)", never},
      {"ENUM('a','b')", "ENUM('b','c','a')", always},
      {"SET('a','b')", "SET('b','a')", never},
  };
  for (const auto& [before, after, passes] : cases) {
    for (const bool is_strict : {false, true}) {
      const std::string got = alteration("(m " + before + ")", "MODIFY m " + after, is_strict);
      const bool is_wanted = passes == always || (passes == if_strict && is_strict);
      const std::string label = before + " to " + after + ": " + got;
      CHECK_MESSAGE(got.find(is_wanted ? "passes" : "no longer match") != std::string::npos, label);
    }
  }
  CHECK(alteration("(x DATE, m INT)", "MODIFY x DATETIME") == "passes");
  CHECK(alteration("", "MODIFY m INT").find("not known what it was") != std::string::npos);
}

TEST_CASE("partitions that go by a hidden column neither show values nor choose a target's rows") {
  const std::string by_hidden = "(n INT, x INT) PARTITION BY LIST (x) (PARTITION a VALUES IN (1))";
  const std::string by_key = "(m INT PRIMARY KEY) PARTITION BY KEY () PARTITIONS 2";
  const std::string by_plain = "(n INT, x INT) PARTITION BY LIST (n) (PARTITION a VALUES IN (1))";
  for (const char* change : {"ADD PARTITION (PARTITION b VALUES IN (2))",
                             "REORGANIZE PARTITION a INTO (PARTITION b VALUES IN (1))"}) {
    CHECK(alteration(by_hidden, change) == "is left out");
    CHECK(alteration(by_plain, change) == "passes");
    CHECK(alteration("", change).find("not known whether") != std::string::npos);
  }
  for (const char* change :
       {"DROP PARTITION a", "TRUNCATE PARTITION a", "EXCHANGE PARTITION a WITH TABLE u"}) {
    CHECK(alteration(by_hidden, change).find("hidden column x") != std::string::npos);
    CHECK(alteration(by_key, change).find("hidden column m") != std::string::npos);
    CHECK(alteration(by_plain, change) == "passes");
  }
  CHECK(alteration(by_hidden, "REMOVE PARTITIONING") == "passes");
}

TEST_CASE("a statement may not copy a hidden column into a visible one") {
  const auto passes = [](const std::string& query, const changes::TableName& name) {
    changes::Table table;
    table.name = name;
    for (const char* column : {"n", "m"}) table.columns.emplace_back().name = column;
    try {
      check_copied_columns(usual_rules(), query, kContext.dialect, table);
      return true;
    } catch (const sys::Error& error) {
      CHECK(std::string_view(error.what()).find("hidden column m of d.t") != std::string_view::npos);
      return false;
    }
  };
  const std::tuple<const char*, changes::TableName, bool> cases[] = {
      {"INSERT INTO u SELECT * FROM t", {"d", "u"}, false},
      {"INSERT INTO e.u SELECT * FROM t", {"e", "u"}, false},
      {"/* job */ REPLACE u (n) (SELECT DISTINCT LOWER(a.m) x FROM d.t a)", {"d", "u"}, false},
      {"UPDATE t SET n = m WHERE n > 1", {"d", "t"}, false},
      {"UPDATE u JOIN t ON u.n = t.n SET u.m = t.m", {"d", "u"}, false},
      {"UPDATE u JOIN t ON u.n = t.n SET t.m = t.m", {"d", "u"}, true},
      {"UPDATE t SET m = LOWER(m), n = m IS NULL", {"d", "t"}, true},
      {"INSERT INTO u SELECT n, COUNT(m) FROM t WHERE m > 1", {"d", "u"}, true},
      {"INSERT INTO u SELECT t.n, o.m FROM t JOIN other o", {"d", "u"}, true},
      {"INSERT INTO u SELECT * FROM e.t", {"d", "u"}, true},
      {"INSERT INTO _t_new SELECT * FROM t", {"d", "_t_new"}, true},
      {"INSERT INTO _t_new SELECT * FROM t", {"d", "audit"}, true},
      {"INSERT INTO u VALUES (1, 'unclosed", {"d", "u"}, true},
  };
  for (const auto& [query, table, wanted] : cases)
    CHECK_MESSAGE(passes(query, table) == wanted, std::string(query));
}

TEST_CASE("a table that is made from a query may not hold a hidden column in clear") {
  ddl::Catalog catalog;
  catalog.apply("CREATE TABLE t (n INT, m INT)", kContext);
  catalog.apply("CREATE TABLE other (m INT)", kContext);
  const auto passes = [&](const std::string& columns, const std::string& query, const char* rule = "d.z.z",
                          bool made_rows = true) {
    source::RedactionRules rules = usual_rules();
    rules.add(Treatment::drop, rule);
    const std::string typed = query.empty() ? "" : "CREATE TABLE u " + query;
    try {
      check_selected(rules, ddl::parse_table("CREATE TABLE u (" + columns + " INT)", kContext),
                     {.record = {}, .follows_begin = true, .made_rows = made_rows, .typed = typed}, kContext,
                     catalog);
      return true;
    } catch (const sys::Error& error) {
      CHECK(std::string_view(error.what()).find("in clear") != std::string_view::npos);
      return false;
    }
  };
  CHECK(!passes("m", "SELECT * FROM t"));
  CHECK(!passes("m", "SELECT m FROM t"));
  CHECK(passes("m", "SELECT * FROM other"));
  CHECK(!passes("a", "SELECT LOWER(m) a FROM t"));
  CHECK(passes("a", "SELECT LOWER(m) a FROM t", "d.u.a"));
  CHECK(passes("n", "SELECT n FROM t WHERE m > 1"));
  CHECK(passes("m", "SELECT LOWER(m) AS m FROM t", "d.*.m"));
  CHECK(!passes("m INT, a", "SELECT m, LOWER(m) a FROM t", "d.*.m"));
  for (const char* unknown : {"", "SELECT * FROM some_view"}) {
    CAPTURE(unknown);
    CHECK(!passes("a", unknown));
    CHECK(!passes("a", unknown, "d.*.m"));
    CHECK(passes("a", unknown, "d.u.-*"));
    CHECK(!passes("m", unknown, "d.u.-*"));
    CHECK(passes("a", unknown, "d.z.z", false));
  }
}

TEST_CASE("a default has the text that the stream would give it, or none") {
  const std::pair<std::string, std::string> cases[] = {
      {"INT NOT NULL", "0"},
      {"INT DEFAULT '-5'", "-5"},
      {"INT DEFAULT 1.5", "none"},
      {"DECIMAL(5,2) DEFAULT 1.5", "1.50"},
      {"CHAR(5) DEFAULT 'a '", "a"},
      {"VARCHAR(5) DEFAULT 'a '", "a "},
      {"ENUM('a','b') NOT NULL", "a"},
      {"ENUM('a','b') DEFAULT 'B'", "none"},
      {"DATE DEFAULT '2026-05-04'", "2026-05-04"},
      {"DATE DEFAULT '2026-5-4'", "none"},
      {"DATETIME DEFAULT NOW()", "none"},
      {"POINT NOT NULL", "none"},
  };
  for (const auto& [declaration, wanted] : cases) {
    const ddl::Table table = ddl::parse_table("CREATE TABLE t (m " + declaration + ")", kContext);
    CHECK(text_of_default(table.columns.front()).value_or("none") == wanted);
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
      {"ALTER TABLE t ALTER m SET DEFAULT 'a', ALTER COLUMN x SET DEFAULT (5), ALTER n SET DEFAULT 6",
       "ALTER TABLE t ALTER m DROP DEFAULT, ALTER COLUMN x SET DEFAULT NULL, ALTER n SET DEFAULT 6"},
      {"ALTER TABLE t ALTER x DROP DEFAULT", "ALTER TABLE t ALTER x SET DEFAULT NULL"},
      {"ALTER TABLE t MODIFY x ENUM('a')", "ALTER TABLE t MODIFY x CHAR(64) NULL"},
      {"CREATE TABLE t (m INT) /*!50100 PARTITION BY LIST (ABS(m)) (PARTITION a VALUES IN (7)) */",
       "CREATE TABLE t (m CHAR(64) NULL) PARTITION BY KEY (`m`)"},
      {"ALTER TABLE t PARTITION BY RANGE (n) SUBPARTITION BY HASH (x) (PARTITION a VALUES LESS THAN (7))",
       "ALTER TABLE t PARTITION BY KEY (`x`)"},
      {"ALTER TABLE t PARTITION BY HASH (n) PARTITIONS 2",
       "ALTER TABLE t PARTITION BY HASH (n) PARTITIONS 2"},
      {"CREATE UNIQUE INDEX i ON t ((m = 'a'), n)",
       "CREATE UNIQUE INDEX i ON t ( (NULLIF(m IS NULL, m IS NULL)), n)"},
      {"CREATE VIEW v AS SELECT 1 FROM t WHERE LOWER(t.m) NOT IN ('a', 'b') AND 7 <= t.x AND n = 'c'",
       "CREATE VIEW v AS SELECT 1 FROM t WHERE LOWER(t.m) NOT IN ('', '') AND '' <= t.x AND n = 'c'"},
      {"CREATE PROCEDURE p() UPDATE t SET m = _utf8'a' WHERE x BETWEEN 1 AND 2 AND n = 3",
       "CREATE PROCEDURE p() UPDATE t SET m = _utf8'' WHERE x BETWEEN '' AND '' AND n = 3"},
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
    source::RedactionRules rules;
    rules.add(Treatment::drop, one.first);
    if (one.second) {
      CHECK_THROWS_WITH(rules.check_table(table), doctest::Contains("may be meant for shop.customers"));
    } else {
      CHECK_NOTHROW(rules.check_table(table));
    }
  }
}

TEST_CASE("a structured change names no hidden value, also in columns that the statement leaves alone") {
  ddl::Catalog catalog;
  catalog.apply(
      "CREATE TABLE t (id INT, m ENUM('secret') DEFAULT 'secret', x CHAR(9) AS ('secret'), KEY ((m = "
      "'secret')))",
      kContext);
  const changes::Ddl record{"d",
                            "ALTER TABLE t ADD É1 CHAR(9) DEFAULT 'secret', MODIFY x CHAR(9) AS ('secret!')"};
  changes::SchemaChange change =
      ddl::describe_changes(record, ddl::classify(record.sql, "d", {}), kContext, catalog).at(0);
  REQUIRE(changes::ddl_line({.changes = {{change}}}).find("secret") != std::string::npos);
  redeclare(change, {}, usual_rules(), {{"É1", "mask"}});
  CHECK(changes::ddl_line({.changes = {{change}}}).find("secret") == std::string::npos);
  CHECK(change.after->columns.at(3).default_value.value == "mask");
  CHECK(change.recomputed.empty());
}

TEST_CASE("a source that ignores the case of names has its statements redacted however they spell a table") {
  const std::string sql = "ALTER TABLE T ALTER m SET DEFAULT 'secret'";
  source::Masker masker("a key that is long enough for masks");
  const changes::Ddl redacted =
      SqlRedactor(usual_rules())
          .redact({.db = "D", .sql = sql, .exact_bytes = sql, .session = {{"lower_case_table_names", "1"}}},
                  masker);
  CHECK(redacted.sql == "ALTER TABLE T ALTER m DROP DEFAULT");
  CHECK(redacted.exact_bytes == redacted.sql);
}

}  // namespace
}  // namespace millrace::binlog::mask

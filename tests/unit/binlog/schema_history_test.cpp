#include "binlog/schema/schema_history.hpp"

#include <doctest/doctest.h>

#include "sys/error.hpp"
#include "sys/io/files.hpp"

namespace millrace::binlog::schema {
namespace {

std::string fixture() { return sys::read_file("tests/fixtures/binlog/format-1.history"); }
mysql::Position at(const std::string& place) {
  return mysql::Position::parse("v1/server=7/at=binlog." + place);
}

ddl::Catalog schema_at(const SchemaHistory& history, const std::string& place) {
  ddl::Catalog catalog;
  history.restore(at(place), {}, catalog);
  return catalog;
}

TEST_CASE("a history of format 1 gives the schema at each position") {
  SchemaHistory history = decode(fixture(), "fixture").history;
  CHECK(encode(history) == fixture());
  const ddl::Catalog early = schema_at(history, "000001:899");
  CHECK(early.find({"shop", "t"})->columns[0].labels == std::vector<std::string>{"x\ty"});
  CHECK(early.tables().at({"shop", "u"}).doubt == "it was not understood");
  CHECK(early.databases().at("shop").charset == "latin1");
  CHECK(schema_at(history, "000001:900").find({"shop", "t"})->columns[0].name == "b");

  CHECK(history.leads_to(at("000002:500/created=200")));
  CHECK(!history.leads_to(at("000002:500/created=201")));
  CHECK(!history.leads_to(at("000001:399")));

  CHECK(history.merge_before({"binlog.000002", 4}));
  CHECK(history.versions.size() == 2);
  CHECK(schema_at(history, "000002:4").tables().size() == 1);
}

TEST_CASE("a history that is cut short loses only its last version, and a changed byte is noticed") {
  const std::string text = fixture();
  for (std::size_t size = text.rfind("at\t"); size < text.size(); ++size) {
    CHECK(decode(text.substr(0, size), "").history.versions.size() == 2);
  }
  for (std::size_t i = 0; i < text.rfind("\nend\t"); ++i) {
    std::string damaged = text;
    damaged[i] ^= 1;
    CHECK_THROWS_AS(decode(damaged, ""), sys::Error);
  }
}

}  // namespace
}  // namespace millrace::binlog::schema

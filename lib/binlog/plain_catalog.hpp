#pragma once

#include "binlog/catalog.hpp"
#include "binlog/emitter.hpp"
#include "binlog/schema/describe.hpp"
#include "binlog/schema/policy.hpp"

namespace millrace::binlog {

// Knows only what the table maps tell.
class PlainCatalog final : public Catalog {
 public:
  explicit PlainCatalog(const Selection& selection)
      : policy_(selection.filter, {selection.has_op("ddl"), selection.has_op("dcl"),
                                   selection.has_op("update") || selection.has_op("delete")}) {}

  void begin(const changes::Position&, const mysql::ServerVersion& server) override { server_ = server; }
  changes::Table describe(const TableMap& map, const changes::Position&) override { return map.table; }

  std::vector<changes::Writer::Ddl> follow(const Statement& statement, const changes::Position&,
                                           const changes::Position&) override {
    ddl::Dialect dialect = schema::dialect_of(server_);
    dialect.set_sql_mode(std::to_string(statement.sql_mode));
    const auto record = policy_.admit(statement.record, dialect, {});
    if (!record) return {};
    return {*record};
  }

 private:
  schema::Policy policy_;
  mysql::ServerVersion server_;
};

}  // namespace millrace::binlog

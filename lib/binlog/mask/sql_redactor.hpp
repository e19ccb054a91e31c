#pragma once

#include <string>
#include <utility>

#include "binlog/mask/declarations.hpp"
#include "mysql/url.hpp"
#include "source/output/redaction_stage.hpp"

namespace millrace::binlog::mask {

// Throws if a rule names a database, table or column that the source lacks.
void check_against_source(source::RedactionRules& rules, const mysql::Url& url);

// Applies the redaction rules to the SQL and the definitions in a stream from MySQL or MariaDB.
class SqlRedactor final : public source::SchemaRedactor {
 public:
  explicit SqlRedactor(source::RedactionRules rules) : rules_(std::move(rules)) {}

  void start(const changes::Start& start) override { version_ = start.version; }
  void redact_definition(const changes::Table& table, changes::Table& redacted) const override;
  changes::Ddl redact(const changes::Ddl& original, source::Masker& masker) const override;
  changes::Value default_of(const changes::Table& table, std::size_t column,
                            std::string& storage) const override;

 private:
  DefaultMasks default_masks_of(const changes::Ddl& statement, const ddl::Dialect& dialect,
                                source::Masker& masker) const;

  source::RedactionRules rules_;
  std::string version_;  // The source's version, which decides its SQL dialect.
};

}  // namespace millrace::binlog::mask

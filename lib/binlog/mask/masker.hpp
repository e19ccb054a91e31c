#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binlog/mask/declarations.hpp"
#include "changes/codec/rewriter.hpp"
#include "changes/codec/writer.hpp"
#include "mysql/url.hpp"
#include "source/redaction_rules.hpp"

namespace millrace::binlog::mask {

// The key in the file at `path` or, if that is empty, in $MILLRACE_MASK_KEY. Throws if there is no good one.
std::string load_key(const std::string& path);

// Throws if a rule names what the source lacks.
void check_against_source(source::RedactionRules& rules, const mysql::Url& url);

// Applies the rules to every record on its way out.
class Masker final : public changes::Rewriter {
 public:
  Masker(sys::Sink& output, source::RedactionRules rules, const std::string& key);
  ~Masker() override;

 private:
  class Hash;

  struct Plan {
    std::vector<Treatment> treatments;  // For each column of the source's table.
    changes::DescribedTable table;      // What is left of it.

    // For the masked columns whose default is known: its mask, or nothing for NULL.
    std::map<std::size_t, std::optional<std::string>> defaults;
  };

  void rewrite(const changes::Record& record, std::string& out) override;
  void rewrite_start(const changes::Record& record, std::string& out);
  void rewrite_table(const changes::DescribedTable& table, std::string& out);
  void rewrite_ddl(const changes::Record& record, std::string& out) const;
  DefaultMasks default_masks_of(const changes::Ddl& statement, const ddl::Dialect& dialect) const;
  void note_defaults(const changes::Table& table, Plan& plan) const;
  changes::Row hide(changes::Row image, const changes::Record& change, const Plan& plan);
  changes::Value mask(changes::Row image, std::size_t column, const changes::Record& change);

  source::RedactionRules rules_;
  std::unique_ptr<Hash> hash_;
  std::string version_;                       // The source's.
  std::map<changes::TableName, Plan> plans_;  // Only of tables that have something to hide.

  // What the images of one record point into.
  std::vector<changes::Value> values_;
  std::string masks_;
};

}  // namespace millrace::binlog::mask

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "changes/record.hpp"
#include "ddl/statement.hpp"

namespace millrace::sink {

// The rules of --rename: `db.*=db.*` or `db.table=db.table`. A rule for a table beats one for its database.
//
// A name on the target belongs to the closest rule that leads to it. Were a second table of the source to
// arrive there, their rows would mix, and a DROP or TRUNCATE of one would take the other's.
class Renames {
 public:
  // Throws a UsageError.
  void add(const std::string& rule);

  const std::vector<std::string>& rules() const { return texts_; }
  bool empty() const { return rules_.empty(); }

  // An empty `table` stands for the database itself.
  changes::TableName apply(const changes::TableName& name) const;

  // Renames both the structured changes and the MySQL text. Throws if they would reach other tables on the
  // target than they did on the source.
  changes::Ddl apply(changes::Ddl record, const changes::Start& stream) const;

  // Says why this table of the source cannot go to its new name, or returns an empty string.
  std::string clash_of(const changes::TableName& source) const;

  // The table of the source that `name` on the target stands for, if any.
  std::optional<changes::TableName> source_of(const changes::TableName& name) const;

 private:
  struct Rule {
    changes::TableName from;  // No `table` in either means all of them.
    changes::TableName to;
  };

  const Rule* closest_rule(const changes::TableName& name, changes::TableName Rule::* side) const;
  changes::ObjectName apply_to(const changes::ObjectName& name) const;
  changes::ObjectName checked_name(const changes::ObjectName& name) const;
  void rename_in_sql(changes::Ddl& record, const changes::Start& stream) const;
  void check_statement(const ddl::Statement& statement) const;
  void check_drop_of(const std::string& db) const;

  std::vector<std::string> texts_;
  std::vector<Rule> rules_;
};

}  // namespace millrace::sink

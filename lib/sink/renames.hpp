#pragma once

#include <string>
#include <vector>

#include "changes/record.hpp"

namespace millrace::sink {

// The rules of --rename: `db.*=db.*` or `db.table=db.table`. A rule for a table beats one for its database.
class Renames {
 public:
  // Throws a UsageError.
  void add(const std::string& rule);

  const std::vector<std::string>& rules() const { return texts_; }
  bool empty() const { return rules_.empty(); }

  // An empty `table` stands for the database itself.
  changes::TableName apply(const changes::TableName& name) const;
  changes::Ddl apply(const changes::Ddl& ddl, const changes::Start& stream) const;

  // The names on the source that end up as `name`.
  std::vector<changes::TableName> sources_of(const changes::TableName& name) const;

 private:
  struct Rule {
    changes::TableName from;  // No `table` in either means all of them.
    changes::TableName to;
  };

  std::vector<std::string> texts_;
  std::vector<Rule> rules_;
};

}  // namespace millrace::sink

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "changes/table.hpp"

namespace millrace::source {

// Chooses tables by `db.table` globs: * is any run of characters, ? is one, and a backslash makes the next
// character plain. The first plain dot ends the database. System schemas and `millrace` never pass.
class Filter {
 public:
  Filter() : Filter({}, {}) {}

  // No `include` means every table. Throws a UsageError for a glob without both parts, or not in UTF-8.
  Filter(std::vector<std::string> include, std::vector<std::string> exclude);

  const std::vector<std::string>& include() const { return include_; }
  const std::vector<std::string>& exclude() const { return exclude_; }

  bool accepts(std::string_view db, std::string_view table) const;
  bool accepts(const changes::TableName& name) const { return accepts(name.db, name.table); }

  // The names that a table goes by: its own and, if it is a working copy of gh-ost or pt-online-schema-change
  // (_orders_gho, _orders_new, _orders_del, _orders_old), that of the live table. So it passes or is left
  // out with that table, and a cut-over finds its rows on the target.
  static std::vector<std::string_view> names_for(std::string_view table);

  // Whether some table of this database could pass.
  bool accepts_some_of(std::string_view db) const;

  // Whether this may pass a table that `other` does not. When in doubt, true.
  bool is_wider_than(const Filter& other) const;

  static bool is_system_schema(std::string_view db);

  // A name that a glob matches, with unlikely characters for its wildcards.
  struct Example {
    changes::TableName name;
    bool is_db_literal = false;  // That part has no wildcard.
    bool is_table_literal = false;
  };
  static Example example_of(const std::string& glob);

  // For a glob of one name alone.
  static bool matches(const std::string& glob, std::string_view name);

 private:
  // Characters, and two values past Unicode for the wildcards.
  struct Glob {
    std::u32string db;
    std::u32string table;

    static Glob parse(const std::string& text);
    bool covers(const Glob& other) const;
    bool overlaps(const Glob& other) const;
  };

  static bool any_covers(const std::vector<Glob>& globs, const Glob& subject);

  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
  std::vector<Glob> included_;
  std::vector<Glob> excluded_;
};

}  // namespace millrace::source

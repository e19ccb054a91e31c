#include "ddl/storage.hpp"

#include <algorithm>

#include "sys/text/text.hpp"

namespace millrace::ddl {

std::vector<std::string> read_partitioning(TokenCursor& in) {
  std::vector<std::string> names;
  while (in.accept("PARTITION BY") || in.accept("SUBPARTITION BY")) {
    const bool has_expression = !in.at("SYSTEM_TIME");
    while (has_expression && !in.at("(")) in.take();
    const std::size_t start = in.mark();
    in.skip();
    const auto tokens = in.since(start);
    for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
      if (tokens[i].is_name() && !tokens[i + 1].is("(")) names.push_back(tokens[i].value);
    }
    while (!in.at_end() && !in.at("( PARTITION") && !in.at("SUBPARTITION BY") &&
           !in.at("START TRANSACTION")) {
      in.skip();
    }
  }
  if (in.at("( PARTITION")) in.skip();
  return names;
}

void alter_storage(std::string_view sql, const Dialect& dialect, const Table& before, Table& table) {
  table.partitioned_by = before.partitioned_by;
  table.members = before.members;
  if (!may_name(sql, "PARTITION") && !may_name(sql, "PARTITIONING") && !table.is_merge()) return;
  for (TokenCursor in(sql, dialect); !in.at_end();) {
    if (in.at("PARTITION BY")) {
      table.partitioned_by = read_partitioning(in);
      std::erase_if(*table.partitioned_by, [&](const std::string& name) { return !table.find_column(name); });
    } else if (in.accept("REMOVE PARTITIONING")) {
      table.partitioned_by.reset();
    } else if (in.accept("UNION = (") || in.accept("UNION (")) {
      for (table.members.clear(); !in.accept(")"); in.accept(",")) {
        table.members.push_back(in.qualified_name(table.name.db).name);
      }
    } else {
      in.skip();
    }
  }
}

std::string storage_sql(const Table& table) {
  std::vector<std::string> names;
  if (table.partitioned_by) {
    for (const std::string& column : *table.partitioned_by) names.push_back(quote_name(column));
    return " PARTITION BY KEY (" + sys::join(names, ", ") + ")";
  }
  for (const Name& member : table.members) names.push_back(qualified(member));
  return names.empty() ? "" : " UNION=(" + sys::join(names, ", ") + ")";
}

}  // namespace millrace::ddl

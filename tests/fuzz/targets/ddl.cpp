// Scripts of DDL, as each kind of server reads them, and what filters, masks and renames make of them.

#include "binlog/mask/declarations.hpp"
#include "binlog/schema/describe.hpp"
#include "binlog/schema/statement_filter.hpp"
#include "ddl/catalog.hpp"
#include "ddl/rename.hpp"
#include "ddl/schema_changes.hpp"
#include "fuzz.hpp"

namespace millrace::fuzz {
namespace {

void follow(std::string_view script, const ddl::SessionContext& context) {
  static const binlog::schema::StatementFilter policy(source::Filter({}, {"*.u*"}), {});
  source::RedactionRules rules;
  rules.add(source::Treatment::mask, "*.t.a");
  rules.add(source::Treatment::drop, "*.t.b");
  ddl::Catalog catalog;
  for (const std::string_view sql : ddl::split_script(script, context.dialect)) {
    accepts([&] { policy.admit({context.db, std::string(sql)}, context.dialect, catalog); });
    accepts([&] { binlog::mask::redeclare(sql, context.db, context.dialect, rules); });
    const ddl::Statement statement = ddl::classify(sql, context.db, context.dialect);
    ddl::describe_changes({context.db, std::string(sql)}, statement, context, catalog.excerpt(statement));
    for (const ddl::TableChange& change : catalog.apply(sql, context)) {
      if (!change.after) continue;
      const changes::Table table = binlog::schema::stream_table(*change.after);
      accepts([&] { ddl::parse_table(table.definition, {context.db, context.dialect.plain()}); });
    }
    accepts([&] {
      ddl::rename(sql, context.db, statement,
                  [](const ddl::Name& name) { return ddl::Name{"to", name.table}; });
    });
  }
}

}  // namespace

void exercise(std::string_view input) {
  ddl::SessionContext context{"d",
                              ddl::Dialect::of_server(input.size() % 2 == 0 ? "10.11.6-MariaDB" : "8.4.2")};
  if (input.size() % 8 >= 6) context.dialect.set_sql_mode("ANSI_QUOTES,NO_BACKSLASH_ESCAPES,ORACLE");
  follow(input, context);
}

}  // namespace millrace::fuzz

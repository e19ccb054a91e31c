// Scripts of DDL, as each kind of server reads them.

#include "ddl/catalog.hpp"
#include "ddl/rename.hpp"
#include "fuzz.hpp"

namespace millrace::fuzz {
namespace {

void follow(std::string_view script, const ddl::Context& context) {
  ddl::Catalog catalog;
  for (const std::string_view sql : ddl::split_script(script, context.dialect)) {
    for (const ddl::TableChange& change : catalog.apply(sql, context)) {
      if (change.after) accepts([&] { ddl::parse_table(ddl::to_sql(*change.after), context); });
    }
    accepts([&] { ddl::added_columns(sql, context); });
    accepts([&] {
      ddl::rename(sql, context.db, context.dialect,
                  [](const ddl::Name& name) { return ddl::Name{"to", name.name}; });
    });
  }
}

}  // namespace

void exercise(std::string_view input) {
  ddl::Context context{"d", ddl::Dialect::of_server(input.size() % 2 == 0 ? "10.11.6-MariaDB" : "8.4.2")};
  if (input.size() % 8 >= 6) context.dialect.set_sql_mode("ANSI_QUOTES,NO_BACKSLASH_ESCAPES,ORACLE");
  follow(input, context);
}

}  // namespace millrace::fuzz

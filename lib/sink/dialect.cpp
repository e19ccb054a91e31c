#include "sink/dialect.hpp"

#include <algorithm>

#include "ddl/statement.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {

constexpr std::size_t kLongestQuote = 200;

ddl::Dialect dialect_of(const changes::Ddl& statement, const changes::Start& stream) {
  ddl::Dialect dialect = stream.version.empty() ? ddl::Dialect() : ddl::Dialect::of_server(stream.version);
  dialect.mariadb = stream.flavor == "mariadb";
  dialect.set_sql_mode(statement.variable("sql_mode"));
  dialect.default_engine = sys::to_lower(statement.variable("default_storage_engine"));
  if (const auto setting = statement.variable("explicit_defaults_for_timestamp"); !setting.empty())
    dialect.explicit_defaults_for_timestamp = setting == "1";
  return dialect;
}

std::string quote_statement(const changes::Ddl& statement, const changes::Start& stream) {
  const ddl::Kind kind = ddl::classify(statement.sql, statement.db, dialect_of(statement, stream)).kind;
  if (kind == ddl::Kind::account || kind == ddl::Kind::server || kind == ddl::Kind::unknown) {
    return "a statement that may hold a secret";
  }
  std::string quote = statement.sql.substr(0, kLongestQuote);
  std::ranges::replace(quote, '\n', ' ');
  return quote.size() < statement.sql.size() ? quote + "..." : quote;
}

}  // namespace millrace::sink

#include "sink/dialect.hpp"

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {

const std::vector<changes::SchemaChange>& require_changes(const changes::Ddl& record) {
  if (!record.changes) {
    sys::fail(
        "a ddl record has only a statement in the dialect {}, which row-sink cannot read; make the same "
        "change on the target, and pass over the statement with --ddl skip",
        record.dialect);
  }
  return *record.changes;
}

ddl::Dialect dialect_of(const changes::Ddl& record, const changes::Start& stream) {
  // The version of another kind of server says nothing about statements that row-sink has written for it.
  const bool has_version = !stream.version.empty() && is_from_mysql(stream);
  ddl::Dialect dialect = has_version ? ddl::Dialect::of_server(stream.version) : ddl::Dialect();
  dialect.mariadb = stream.flavor == "mariadb";
  dialect.set_sql_mode(record.variable("sql_mode"));
  dialect.default_engine = sys::to_lower(record.variable("default_storage_engine"));
  if (const auto setting = record.variable("explicit_defaults_for_timestamp"); !setting.empty())
    dialect.explicit_defaults_for_timestamp = setting == "1";
  return dialect;
}

}  // namespace millrace::sink

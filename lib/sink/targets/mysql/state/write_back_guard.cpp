#include "sink/targets/mysql/state/write_back_guard.hpp"

#include "mysql/instance.hpp"

namespace millrace::sink::my {

void WriteBackGuard::foresee(WatchedConnection& connection, const changes::Start& stream) {
  filter_.reset();
  if (stream.instance.empty() || connection.query_value(mysql::kInstanceQuery) != stream.instance) return;
  filter_.emplace(stream.include, stream.exclude);
  refused_from_ = stream.is_snapshot || !stream.is_bounded ? std::optional<std::string>("") : std::nullopt;
}

void WriteBackGuard::begin_stream(WatchedConnection& connection, const StateStore& store,
                                  const changes::Start& stream) {
  foresee(connection, stream);
  if (!is_active()) return;
  const bool refuses_all = refused_from_.has_value();
  refused_from_ = store.detail(connection, NoteKind::write_back, "");
  // The first stream needs no time limit, because its end was fixed before the task wrote anything.
  if (!refused_from_) {
    const auto now = connection.query_value("SELECT DATE_FORMAT(UTC_TIMESTAMP(), '%Y-%m-%dT%H:%i:%sZ')");
    connection.execute(store.add(NoteKind::write_back, "", now.value_or("")) + "COMMIT");
  }
  if (refuses_all) refused_from_ = "";
}

void WriteBackGuard::check(const changes::TableName& table, std::string_view time) const {
  if (!filter_ || !refused_from_ || time < *refused_from_) return;
  if (!(table.table.empty() ? filter_->accepts_some_of(table.db) : filter_->accepts(table))) return;
  sys::fail(
      "the target is the source's own server, so the task would read what it writes to {} and apply it "
      "again; name another target, or --rename to names that the filter leaves out. To take changes back, "
      "use binlog-fetch --undo; to write them again on purpose, give a new --task a stream with --from and "
      "--until",
      table.table.empty() ? table.db : table.text());
}

void WriteBackGuard::check(const ddl::Statement& statement, std::string_view time) const {
  for (const ddl::Name& name : statement.subjects()) {
    if (statement.kind != ddl::StatementKind::create_database || statement.or_replace) check(name, time);
  }
}

}  // namespace millrace::sink::my

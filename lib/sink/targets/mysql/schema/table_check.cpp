#include "sink/targets/mysql/schema/table_check.hpp"

#include <algorithm>

#include "sink/targets/mysql/schema/definitions.hpp"
#include "sink/targets/mysql/schema/existing_rows.hpp"
#include "sink/targets/mysql/schema/replicated_ddl.hpp"

namespace millrace::sink::my {
namespace {

// Returns what the source says that the statement did to a table, if the stream has that.
const changes::SchemaChange* change_on_source(const changes::Ddl& record, changes::SchemaChange::Kind kind) {
  if (!record.changes) return nullptr;
  const auto found = std::ranges::find(*record.changes, kind, &changes::SchemaChange::kind);
  return found != record.changes->end() && found->after ? &*found : nullptr;
}

}  // namespace

TableCheck::TableCheck(WatchedConnection& connection, const ReplicatedDdl& change,
                       const std::optional<std::string>& before)
    : connection_(connection),
      change_(change),
      flavors_{change.dialect().mariadb, connection.server().is_mariadb()} {
  const ddl::Statement& statement = change.statement();
  if (!change.defines_table()) return;
  if (statement.kind == ddl::StatementKind::create_table && before && !statement.or_replace) {
    // IF NOT EXISTS will do nothing here. That is wrong only if it did create the table on the source.
    if (!statement.conditional ||
        change_on_source(change.record(), changes::SchemaChange::Kind::create) == nullptr)
      return;
    existing_ = before;
  }
  const ddl::Name& name = statement.mentions.front().name;
  if (const auto table = before && !existing_ ? parse(*before, name) : std::nullopt) catalog_.put(*table);
  if (const auto collation = database_collation(connection, name.db))
    catalog_.put_database(name.db, ddl::Encoding::of_collation(*collation));
  result_ = predict(change.sql_with_database_encoding(connection), change.dialect());
  if (result_) expected_ = with_collations(*result_->after, change.utf8mb4_collation(connection));
}

std::optional<ddl::TableChange> TableCheck::predict(std::string_view sql, const ddl::Dialect& dialect) const {
  ddl::Catalog catalog = catalog_;
  for (ddl::TableChange& change : catalog.apply(sql, {change_.record().db, dialect})) {
    if (change.to) return change.after ? std::optional(std::move(change)) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<ddl::Table> TableCheck::parse(std::string_view printed, const ddl::Name& name) const try {
  return as_on_target(parse_definition(printed, name, connection_.server()));
} catch (const mysql::Error&) {
  throw;
} catch (const sys::Error&) {
  return std::nullopt;
}

// Fills in the collations that a definition leaves to the server. Servers differ only in that of utf8mb4.
ddl::Table TableCheck::with_collations(ddl::Table table, std::string_view utf8mb4) const {
  const auto& defaults = connection_.traits().default_collations;
  const auto settle = [&](ddl::Encoding& encoding) {
    const auto found = defaults.find(encoding.charset);
    if (encoding.collation.empty() && found != defaults.end())
      encoding.collation = encoding.charset == "utf8mb4" ? utf8mb4 : found->second;
  };
  settle(table.encoding);
  for (ddl::Column& column : table.columns) settle(column.encoding);
  return table;
}

ddl::Table TableCheck::as_on_target(ddl::Table table) const {
  return with_collations(std::move(table), connection_.traits().default_collations.at("utf8mb4"));
}

void TableCheck::refuse_if(const std::string& difference, std::string_view verb) const {
  if (!difference.empty())
    throw SchemaMismatch(
        fmt::format("{} {} from the source's table: {}", expected_.name.text(), verb, difference));
}

void TableCheck::check_before() const {
  if (!result_) return;
  if (existing_) {
    if (has_rows(connection_, expected_.name))
      refuse_if("it has rows, and the source's is new", "exists on the target, and differs");
    return check_existing(*existing_);
  }
  if (result_->before) check_existing_rows();
  const ddl::Dialect& server = connection_.traits().dialect;
  ddl::Dialect target = change_.dialect();
  if (target.mariadb == server.mariadb && target.version == server.version) return;
  target.mariadb = server.mariadb;
  target.version = server.version;
  if (const auto result = predict(change_.sql_for(connection_), target))
    refuse_if(difference_in_result(expected_, as_on_target(*result->after), flavors_), "would differ");
}

void TableCheck::check_existing_rows() const {
  const std::vector<ddl::Token> tokens = change_.tokens();
  const auto table = std::ranges::find_if(tokens, [](const ddl::Token& token) { return token.is("TABLE"); });
  AlterComparison alter{
      .source = *result_,
      .target = *result_,
      .flavors = flavors_,
      .is_strict = change_.record().variable("sql_mode").find("STRICT") != std::string_view::npos,
      .ignores = table != tokens.end() && std::any_of(tokens.begin(), table, [](const ddl::Token& token) {
                   return token.is("IGNORE");
                 })};
  if (const auto* source = change_on_source(change_.record(), changes::SchemaChange::Kind::alter);
      source && source->before) {
    alter.source.before = source->before;
    alter.source.after = source->after;
    alter.source.origins = source->origins;
  }
  const std::string risk = existing_rows_risk(alter);
  if (!risk.empty() && has_rows(connection_, result_->before->name)) refuse_if(risk, "may come to differ");
}

void TableCheck::check_after() const {
  if (!result_ || existing_) return;
  const auto printed = show_create(connection_, expected_.name);
  if (const auto made = printed ? parse(*printed, expected_.name) : std::nullopt)
    refuse_if(difference_in_result(expected_, *made, flavors_), "has come to differ");
}

void TableCheck::check_existing(std::string_view printed) const {
  constexpr std::string_view kVerb = "exists on the target, and differs";
  const auto found = result_ ? parse(printed, expected_.name) : std::nullopt;
  if (!found) return;
  refuse_if(difference_in_existing(expected_, *found, flavors_), kVerb);
  refuse_if(difference_in_partitions(change_.tokens(),
                                     ddl::tokenize(printed, connection_.traits().dialect.plain())),
            kVerb);
}

}  // namespace millrace::sink::my

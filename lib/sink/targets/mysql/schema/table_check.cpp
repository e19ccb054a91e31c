#include "sink/targets/mysql/schema/table_check.hpp"

#include <algorithm>

#include "sink/targets/mysql/schema/definitions.hpp"
#include "sink/targets/mysql/schema/expressions.hpp"
#include "sink/targets/mysql/schema/replicated_ddl.hpp"

namespace millrace::sink::my {
namespace {

// Among rows that collide in a new unique key, ALTER IGNORE TABLE keeps the first in storage order.
bool drops_rows_by_storage_order(const std::vector<ddl::Token>& tokens, const ddl::Table& before,
                                 const ddl::Table& after) {
  const auto table = std::ranges::find_if(tokens, [](const ddl::Token& token) { return token.is("TABLE"); });
  const bool ignores =
      table != tokens.end() &&
      std::any_of(tokens.begin(), table, [](const ddl::Token& token) { return token.is("IGNORE"); });
  const bool is_ordered = before.key() != nullptr && before.engine == "innodb";
  return ignores && !is_ordered && std::ranges::any_of(after.indexes, &ddl::Index::is_unique);
}

// Whether the statement computes this column's value for existing rows.
bool is_computed_anew(const ddl::Column& column, const ddl::Column* old) {
  if (column.generated == ddl::Generated::stored)
    return old == nullptr || old->expression != column.expression;
  return old == nullptr && column.generated == ddl::Generated::no;
}

// Returns why existing rows may get other values in this column than on the source, or "".
std::string existing_rows_risk(const ddl::Column& column, const ddl::Column* old, const ddl::Table& table,
                               ServerFlavors flavors) {
  if (flavors.differ()) {
    const bool rounds = (column.type == "double" || column.type == "float") && column.length > 0;
    if (rounds && old != nullptr && old->type == column.type &&
        (old->length == 0 || old->scale > column.scale))
      return fmt::format("MariaDB rounds the values of column {} to its new decimals, and MySQL may not",
                         column.name);
    if (column.type == "json" && old == nullptr && column.default_value.kind == ddl::Default::Kind::none &&
        column.filler().kind == ddl::Default::Kind::text)
      return fmt::format("MySQL fills the JSON column {} with null, and MariaDB with no text", column.name);
  }
  const std::string risk =
      is_computed_anew(column, old) ? expression_risk(column, table, flavors.differ()) : "";
  if (risk.empty()) return "";
  return fmt::format(
      "{} {} {}", column.generated == ddl::Generated::no ? "the default of column" : "the generated column",
      column.name, risk);
}

}  // namespace

TableCheck::TableCheck(WatchedConnection& connection, const ReplicatedDdl& change,
                       const std::optional<std::string>& before)
    : connection_(connection),
      change_(change),
      flavors_{change.dialect().mariadb, connection.server().is_mariadb()} {
  const ddl::Statement& statement = change.statement();
  if (!change.defines_table() ||
      (statement.kind == ddl::Kind::create_table && before && !statement.or_replace))
    return;
  const ddl::Name& name = statement.mentions.front().name;
  if (const auto table = before ? parse(*before, name) : std::nullopt) catalog_.put(*table);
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
  const ddl::Table& before = *result_->before;
  std::string risk;
  if (drops_rows_by_storage_order(change_.tokens(), before, expected_))
    risk = "ALTER IGNORE keeps the first of rows that collide, and no key of the table says which that was";
  for (std::size_t i = 0; risk.empty() && i < expected_.columns.size(); ++i) {
    const auto origin = result_->origins.at(i);
    risk = existing_rows_risk(expected_.columns[i], origin ? &before.columns[*origin] : nullptr, expected_,
                              flavors_);
  }
  if (!risk.empty() && has_rows(connection_, before.name)) refuse_if(risk, "may come to differ");
}

void TableCheck::check_after() const {
  if (!result_) return;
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

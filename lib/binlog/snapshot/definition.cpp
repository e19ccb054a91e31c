#include "binlog/snapshot/definition.hpp"

#include <optional>
#include <vector>

#include "binlog/schema/describe.hpp"
#include "ddl/catalog.hpp"
#include "ddl/token_cursor.hpp"
#include "mysql/quote.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog::snapshot {

namespace {

// Queries the exact default and labels of a column, which SHOW CREATE TABLE may misprint.
class ColumnInspector {
 public:
  ColumnInspector(mysql::Connection& connection, const changes::TableName& table, const ddl::Column& column)
      : connection_(connection), table_(table), column_(column), name_(mysql::quote_name(column.name)) {}

  // Returns a literal for the exact default, or nothing if `printed` is exact.
  std::optional<std::string> default_literal(const std::string& printed) {
    if (column_.type == "float") {
      const std::string stored = evaluate(fmt::format("DEFAULT({}) * 1e0", name_));
      const auto as_float = [](std::string_view text) {
        return static_cast<float>(sys::to_number<double>(text).value_or(0));
      };
      return as_float(stored) == as_float(printed) ? std::nullopt : std::optional(stored);
    }
    const bool is_text = sys::is_utf8(printed);
    if (is_text && printed.find('?') == std::string::npos) return std::nullopt;
    if (is_text && evaluate(fmt::format("CONVERT(DEFAULT({}) USING utf8mb4)", name_)) == printed) {
      return std::nullopt;
    }
    return fmt::format("X'{}'", evaluate(fmt::format("HEX(DEFAULT({}))", name_)));
  }

  // Only a row can show a label as it is stored, so this fills a temporary table with each of them.
  std::vector<mysql::Row> labels() try {
    const std::string scratch = mysql::quote_name(table_.db, "millrace labels");
    connection_.execute(
        fmt::format("CREATE TEMPORARY TABLE {} (n INT PRIMARY KEY) SELECT {} label FROM {} LIMIT 0", scratch,
                    name_, mysql::quote_name(table_.db, table_.table)));
    std::vector<std::string> rows;
    for (std::size_t i = 0; i < column_.labels.size(); ++i) {
      rows.push_back(fmt::format("({}, {})", i, column_.type == "set" ? std::uint64_t{1} << i : i + 1));
    }
    connection_.execute(fmt::format("INSERT INTO {} (n, label) VALUES {}", scratch, sys::join(rows, ",")));
    auto labels = connection_.query(
        fmt::format("SELECT CONVERT(label USING utf8mb4), HEX(label) FROM {} ORDER BY n", scratch));
    connection_.execute("DROP TEMPORARY TABLE " + scratch);
    return labels;
  } catch (const mysql::Error& error) {
    if (error.is_connection_lost()) throw;
    sys::fail(
        "{}: a label of column {} shows a '?', which may stand for another character, and telling which "
        "needs the CREATE TEMPORARY TABLES privilege: {}",
        table_.text(), column_.name, error.what());
  }

 private:
  // The select list would give nothing for an empty table, but a constant condition is always evaluated.
  std::string evaluate(const std::string& expression) {
    connection_.execute("SET @value = NULL");
    connection_.execute(fmt::format("SELECT 1 FROM {} WHERE LENGTH(@value := CONCAT('=', {})) LIMIT 1",
                                    mysql::quote_name(table_.db, table_.table), expression));
    const auto value = connection_.query_value("SELECT @value");
    if (!value)
      sys::fail("{}: the source does not tell the default of column {}", table_.text(), column_.name);
    return value->substr(1);
  }

  mysql::Connection& connection_;
  const changes::TableName& table_;
  const ddl::Column& column_;
  std::string name_;
};

// Copies a statement, with other text in place of some of its tokens, which must come in order.
class StatementPatcher {
 public:
  explicit StatementPatcher(std::string_view original) : original_(original) {}

  void replace(const ddl::Token& token, std::string_view text) {
    const auto offset = static_cast<std::size_t>(token.text.data() - original_.data());
    result_.append(original_.substr(copied_, offset - copied_)).append(text);
    copied_ = offset + token.text.size();
  }

  std::string finish() const { return result_ + std::string(original_.substr(copied_)); }

 private:
  std::string_view original_;
  std::string result_;
  std::size_t copied_ = 0;
};

// `in` must be just after the column's name, and is left at the end of the column's definition.
void patch_column(ddl::TokenCursor& in, const ddl::Column& column, ColumnInspector stored,
                  StatementPatcher& patched) {
  in.take();
  if (!column.labels_exact) {
    for (const mysql::Row& label : stored.labels()) {
      in.take();
      // Bytes that are no text convert to NULL or to '?'.
      const bool is_text = label[0] && column.encoding.charset != "binary";
      patched.replace(in.take(), is_text ? ddl::quote_string(*label[0]) : "X'" + label[1].value() + "'");
    }
    in.expect(")");
  }
  while (!in.at_item_end() && !in.accept("DEFAULT")) in.skip();
  const bool is_negative = in.at("-");
  const ddl::Token& value = in.peek(is_negative ? 1 : 0);
  const bool is_literal = value.kind == ddl::Token::Kind::string || value.kind == ddl::Token::Kind::number;
  if (is_literal && column.blob_size() == 0) {  // The default of a TEXT is an expression, printed in full.
    if (const auto literal = stored.default_literal(column.default_value.value)) {
      if (is_negative) patched.replace(in.peek(), "");
      patched.replace(value, *literal);
    }
  }
  in.skip_item();
}

}  // namespace

void request_stored_bytes(mysql::Connection& connection) {
  connection.execute("SET character_set_results = binary, sql_quote_show_create = 1, time_zone = '+00:00'");
  if (!connection.server().is_mariadb() && connection.server().number >= 80030) {
    connection.execute("SET show_gipk_in_create_table_and_information_schema = ON");
  }
}

std::string exact_definition(mysql::Connection& connection, const changes::TableName& name) {
  const std::string printed =
      connection.query("SHOW CREATE TABLE " + mysql::quote_name(name.db, name.table)).at(0).at(1).value();
  const auto dialect = schema::dialect_of(connection.server());
  const ddl::Table shape =
      ddl::parse_table(printed, {.db = name.db, .dialect = dialect, .printed_by_server = true});

  StatementPatcher patched(printed);
  ddl::TokenCursor in(printed, dialect);
  while (!in.accept("(")) in.take();
  for (const ddl::Column& column : shape.columns) {
    in.take();
    patch_column(in, column, {connection, name, column}, patched);
    in.accept(",");
  }
  return patched.finish();
}

}  // namespace millrace::binlog::snapshot

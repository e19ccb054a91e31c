// The records that describe: start, table and ddl.
#include <algorithm>
#include <atomic>

#include "changes/codec/record_json.hpp"
#include "changes/codec/record_parser.hpp"
#include "sys/error.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::changes {
namespace {

constexpr unsigned kFormat = 1;

// Each row takes room for all of them. The servers stop at 4096.
constexpr std::size_t kMostColumns = 10'000;

const std::string& required(const Json& object, std::string_view field) {
  if (object[field].text.empty()) sys::fail("it has no \"{}\"", field);
  return object[field].text;
}

Column parse_column(const Json& json) {
  Column column;
  column.name = required(json, "name");
  const auto type = type_named(required(json, "type"));
  if (!type) sys::fail("this version does not know the type {} of column {}", json["type"].text, column.name);
  column.type = *type;
  column.is_unsigned = json["unsigned"].is_true();
  column.nullable = json["nullable"].is_true();
  column.length = sys::to_number<std::uint32_t>(json["length"].text).value_or(0);
  column.scale = sys::to_number<std::uint32_t>(json["scale"].text).value_or(0);
  column.charset = json["charset"].text;
  column.labels = json["labels"].texts();
  return column;
}

}  // namespace

Start parse_start(const Json& record) {
  const std::string& format = required(record, "format");
  if (sys::to_number<unsigned>(format) != kFormat) {
    sys::fail("the stream has format {}, and this version reads format {}; upgrade Millrace", format,
              kFormat);
  }
  Start start;
  start.source = record["source"].text;
  start.instance = record["instance"].text;
  start.is_snapshot = required(record, "from") == "snapshot";
  start.position = required(record, start.is_snapshot ? "snapshot" : "from");
  start.is_bounded = record["until"].is_true();
  start.flavor = record["flavor"].text;
  start.version = record["version"].text;
  start.include = record["include"].texts();
  start.exclude = record["exclude"].texts();
  start.ops = record["ops"].texts();
  start.expected_rows = sys::to_number<std::uint64_t>(record["rows"].text).value_or(0);
  start.segment = sys::to_number<std::uint64_t>(record["segment"].text).value_or(0);
  start.redaction = Redaction::from_fields(record);
  return start;
}

DescribedTable parse_table(const Json& record) {
  static std::atomic<std::uint64_t> described;
  DescribedTable table;
  table.serial = ++described;
  table.name = {required(record, "db"), required(record, "table")};
  table.definition = record["definition"].text;
  table.is_guessed = record["guessed"].is_true();
  if (record["columns"].children.size() > kMostColumns)
    sys::fail("it has more than {} columns", kMostColumns);
  for (const Json& column : record["columns"].children) table.columns.push_back(parse_column(column));
  if (table.columns.empty()) sys::fail("it has no \"columns\"");
  for (const Json& part : record["key"].children) {
    const auto found = std::ranges::find(table.columns, part.text, &Column::name);
    if (found == table.columns.end())
      sys::fail("its key names {}, which is not among its columns", part.text);
    table.key.push_back(static_cast<std::size_t>(found - table.columns.begin()));
  }
  return table;
}

Ddl parse_ddl(const Json& record) {
  Ddl ddl;
  ddl.db = record["db"].text;
  ddl.sql = required(record, "sql");
  auto bytes = sys::decode_base64(record["sql_base64"].text);
  if (!bytes) sys::fail("its \"sql_base64\" is not base64");
  ddl.exact_bytes = std::move(*bytes);
  for (const Json& variable : record["session"].children)
    ddl.session.emplace_back(variable.name, variable.text);
  return ddl;
}

}  // namespace millrace::changes

#include "binlog/snapshot/rows.hpp"

#include <optional>
#include <vector>

#include "changes/codec/values.hpp"
#include "mysql/quote.hpp"
#include "mysql/zero_fill.hpp"
#include "source/output/table_writer.hpp"
#include "source/stop.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog::snapshot {

namespace {

using changes::Type;

// Returns the expression that selects a column without loss. Strings are selected as they are, since a
// function of a string larger than max_allowed_packet would return NULL.
std::string exact_expression(const changes::Column& column, const ddl::Column& declared, bool is_mariadb) {
  const std::string name = mysql::quote_name(column.name);
  if (declared.type == "uuid" || declared.type == "inet6" || declared.type == "inet4") {
    return fmt::format("CAST({} AS BINARY({}))", name, column.length);
  }
  switch (column.type) {
    case Type::float_:
    case Type::double_:  // FLOAT prints six digits, and DOUBLE(M,D) only D decimals.
      if (!is_mariadb) return name + " * 1e0";
      // MariaDB prints no sign before a zero. (MySQL would cut the longest numbers short in CONCAT.)
      return fmt::format("IF({0} = 0 AND ATAN2({0}, -1) < 0, '-0', CONCAT({0} * 1e0))", name);
    case Type::bit:
    case Type::enum_:
    case Type::set:
      return fmt::format("CAST({} AS UNSIGNED)", name);
    case Type::year:
      return declared.hides_century() ? fmt::format("YEAR({})", name) : name;
    default:
      return name;
  }
}

std::string select_rows(const changes::Table& table, const ddl::Table& shape, bool is_mariadb) {
  std::vector<std::string> cells;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    cells.push_back(exact_expression(table.columns[i], shape.columns.at(i), is_mariadb));
  }
  return fmt::format("SELECT {} FROM {}", sys::join(cells, ", "),
                     mysql::quote_name(table.name.db, table.name.table));
}

// Converts the text that the server sends for one column into the stream's values.
class CellWriter {
 public:
  CellWriter(const changes::TableName& table, const changes::Column& column)
      : table_(table), column_(column) {
    if (!column.charset.empty()) charset_.emplace(column.charset);
  }

  template <typename Builder>
  void write(std::string_view cell, Builder& value) const {
    switch (column_.type) {
      case Type::tinyint:
      case Type::smallint:
      case Type::mediumint:
      case Type::int_:
      case Type::year:
        value.scalar() += mysql::without_zero_fill(cell);
        return;
      case Type::bigint:
      case Type::bit:
        if (cell.starts_with('-')) return changes::append_signed(value.scalar(), number<std::int64_t>(cell));
        return changes::append_unsigned(value.scalar(), number<std::uint64_t>(cell));
      case Type::decimal:
        return changes::append_plain(value.scalar(), mysql::without_zero_fill(cell));
      case Type::float_:
        return changes::append_float(value.scalar(), static_cast<float>(number<double>(cell)));
      case Type::double_:
        return changes::append_double(value.scalar(), number<double>(cell));
      case Type::date:
      case Type::datetime:
      case Type::time:
        return changes::append_plain(value.scalar(), cell);
      case Type::timestamp:
        value.scalar()
            .append("\"")
            .append(cell.substr(0, 10))
            .append("T")
            .append(cell.substr(11))
            .append("Z\"");
        return;
      case Type::char_:
      case Type::varchar:
      case Type::text:
        return value.text(cell, charset_.value());
      case Type::enum_:
        return value.enum_label(column_.labels, number<std::uint64_t>(cell));
      case Type::set:
        return value.set_labels(column_.labels, number<std::uint64_t>(cell));
      case Type::json:
        return value.json(cell);
      case Type::binary:
      case Type::varbinary:
      case Type::blob:
      case Type::geometry:
      case Type::vector:
        return value.bytes(cell);
    }
  }

 private:
  template <typename Number>
  Number number(std::string_view cell) const {
    const auto parsed = sys::to_number<Number>(cell);
    if (!parsed) sys::fail("{}: the source sent no number for column {}", table_.text(), column_.name);
    return *parsed;
  }

  const changes::TableName& table_;
  const changes::Column& column_;
  std::optional<changes::Charset> charset_;
};

}  // namespace

void copy_rows(mysql::Connection& connection, const changes::Table& table, const ddl::Table& shape,
               source::Stage& output) {
  source::TableWriter writer(output, table);
  writer.announce();
  std::vector<CellWriter> cells;
  for (const changes::Column& column : table.columns) cells.emplace_back(table.name, column);

  connection.query_each(select_rows(table, shape, connection.server().is_mariadb()), [&](mysql::RowView row) {
    if (source::stop_requested())
      sys::fail("stopped during the snapshot, which the same line will start again");
    writer.write_row({}, [&](auto& built) {
      built.begin_image(false);
      for (std::size_t i = 0; i < cells.size(); ++i) {
        row[i] ? cells[i].write(*row[i], built.column(i)) : built.column(i).null();
      }
      built.end_image();
    });
  });
}

}  // namespace millrace::binlog::snapshot

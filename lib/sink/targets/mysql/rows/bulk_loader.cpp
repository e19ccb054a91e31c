#include "sink/targets/mysql/rows/bulk_loader.hpp"

#include <algorithm>

#include "sink/target.hpp"
#include "sink/targets/mysql/rows/row_statements.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::my {
namespace {

// A load costs a few round trips, so it pays from this many rows or bytes on.
constexpr std::size_t kFewestRowsLoaded = 256;
constexpr std::size_t kFewestBytesLoaded = 256 << 10;

constexpr std::size_t kFilePieceSize = 64 << 10;
constexpr std::size_t kPreferredPacketSize = 1 << 20;
constexpr std::size_t kParameterOverhead = 10;  // The most bytes that announce a value in a packet.

bool is_worth_loading(std::span<const changes::Row> rows) {
  if (rows.size() >= kFewestRowsLoaded) return true;
  std::size_t size = 0;
  for (const changes::Row row : rows) {
    for (const changes::Value& value : row) size += value.text().size();
  }
  return size >= kFewestBytesLoaded;
}

// The data is declared binary, so the server converts no text, and parses numbers and times as in a
// statement.
bool is_loadable(const BoundColumn& field, const changes::Value& value) {
  using Kind = changes::Value::Kind;
  const changes::Type type = field.column.type;
  if (value.is_null() || !field.is_written) return true;
  if (is_numeric(type)) return value.kind() == Kind::number;
  if (holds_bytes(type)) return value.kind() == Kind::bytes;
  return value.kind() == Kind::text && (!field.is_native_json || json_corrections(value.text(), {}).empty());
}

// The stream has one name for all sizes of TEXT and of BLOB, and for all kinds of geometry.
bool has_source_type(const BoundColumn& field) {
  const changes::Column& column = field.column;
  if (!field.is_written) return true;
  if (has_labels(column.type)) return field.has_same_labels;
  if (holds_bytes(column.type)) return field.target_charset.empty();
  const std::string_view type =
      std::string_view(field.target_type).substr(0, field.target_type.find_first_of("( "));
  return type.ends_with(type_name(column.type)) && !field.decimals && !field.is_two_digit_year &&
         (!is_text(column.type) || field.target_charset == column.charset);
}

// Returns the expression through which a field must pass, with {} for its value, or "" if its column
// reads it rightly. An ENUM would take its number for a label, and a YEAR would take 0 for 2000.
std::string_view conversion_of(const BoundColumn& field) {
  const changes::Type type = field.column.type;
  if (has_labels(type) || (is_whole_number(type) && !is_integer(type))) return "CAST({} AS UNSIGNED)";
  return field.is_native_json ? "CONVERT({} USING utf8mb4)" : "";
}

std::string insert_statement(const TableBinding& table) {
  std::vector<std::string> values;
  for (const BoundColumn& field : table.fields) {
    if (!field.is_written) continue;
    const std::string_view conversion = conversion_of(field);
    values.push_back(conversion.empty() ? "?" : fmt::format(fmt::runtime(conversion), "?"));
  }
  return fmt::format("{}({})", MultiRowStatement(MultiRowStatement::Verb::insert, table).head,
                     sys::join(values, ","));
}

std::string load_statement(const TableBinding& table) {
  std::vector<std::string> columns;
  std::vector<std::string> assignments;
  for (const BoundColumn& field : table.fields) {
    if (!field.is_written) continue;
    const std::string_view conversion = conversion_of(field);
    columns.push_back(conversion.empty() ? field.quoted : fmt::format("@field{}", columns.size()));
    if (!conversion.empty())
      assignments.push_back(field.quoted + "=" + fmt::format(fmt::runtime(conversion), columns.back()));
  }
  return fmt::format("LOAD DATA LOCAL INFILE 'rows' INTO TABLE {} CHARACTER SET binary ({}){}{}",
                     table.quoted, sys::join(columns, ","), assignments.empty() ? "" : " SET ",
                     sys::join(assignments, ","));
}

void append_escaped(std::string& out, std::string_view text) {
  for (auto at = text.begin(); at != text.end();) {
    const auto special =
        std::find_if(at, text.end(), [](char c) { return c == '\\' || c == '\t' || c == '\n'; });
    out.append(std::exchange(at, special), special);
    if (at != text.end()) out.append(1, '\\').append(1, *at++);
  }
}

}  // namespace

BulkLoader::BulkLoader(WatchedConnection& connection, std::size_t largest_packet)
    : connection_(connection), packet_size_(std::min(kPreferredPacketSize, largest_packet / 2)) {}

bool BulkLoader::can_load(const TableBinding& table, std::span<const changes::Row> rows) {
  if (!is_worth_loading(rows) || is_allowed_ == false || !table.is_transactional ||
      table.has_narrower_column || std::ranges::none_of(table.fields, &BoundColumn::is_written) ||
      !std::ranges::all_of(table.fields, has_source_type))
    return false;
  if (!is_allowed_)
    is_allowed_ = connection_.has_bulk_execution() || connection_.query_value("SELECT @@local_infile") == "1";
  return *is_allowed_ && std::ranges::all_of(rows, [&](changes::Row row) {
    return std::ranges::equal(table.fields, row, is_loadable);
  });
}

void BulkLoader::load(const TableBinding& table, std::span<const changes::Row> rows, SessionMode mode) {
  connection_.execute(mode.statement());
  try {
    connection_.has_bulk_execution() ? insert_as_parameters(table, rows) : load_as_file(table, rows);
  } catch (const mysql::Error& error) {
    if (is_transient(error)) throw;
    // A proxy may refuse the statement, and so does a MariaDB that logs statements instead of rows.
    if (!is_about_data(error)) is_allowed_ = false;
    throw Rejected(error.what());
  }
}

// Under MariaDB's defaults a LOAD DATA locks the table's AUTO_INCREMENT counter until it ends, so that two
// connections would take turns. An INSERT does not, and its parameters need no escaping.
void BulkLoader::insert_as_parameters(const TableBinding& table, std::span<const changes::Row> rows) {
  const std::string sql = insert_statement(table);
  mysql::ParameterRows packet{
      static_cast<std::size_t>(std::ranges::count_if(table.fields, &BoundColumn::is_written))};
  const auto has_room = [&] {
    return packet.bytes.size() + packet.sizes.size() * kParameterOverhead < packet_size_;
  };
  for (std::size_t count = 0; !rows.empty(); rows = rows.subspan(count)) {
    packet.bytes.clear();
    packet.sizes.clear();
    for (count = 0; count < rows.size() && has_room(); ++count) {
      for (std::size_t i = 0; i < table.fields.size(); ++i) {
        if (!table.fields[i].is_written) continue;
        const changes::Value& value = rows[count][i];
        const std::string_view bytes = value.is_null() ? "" : bytes_of(table.fields[i], value);
        packet.bytes += bytes;
        packet.sizes.push_back(value.is_null() ? mysql::ParameterRows::kNull : bytes.size());
      }
    }
    require_stored(connection_.execute_for_each(sql, packet), count);
  }
}

void BulkLoader::load_as_file(const TableBinding& table, std::span<const changes::Row> rows) {
  std::string text;
  auto row = rows.begin();
  const auto next_piece = [&]() -> std::string_view {
    try {
      for (text.clear(); row != rows.end() && text.size() < kFilePieceSize; ++row) {
        for (std::size_t i = 0; i < row->size(); ++i) {
          if (!table.fields[i].is_written) continue;
          if ((*row)[i].is_null()) {
            text += "\\N";
          } else {
            append_escaped(text, bytes_of(table.fields[i], (*row)[i]));
          }
          text += '\t';
        }
        text.back() = '\n';
      }
      return text;
    } catch (const Rejected&) {
      return {};  // No exception may pass through the client library. The count of rows shows the failure.
    }
  };
  require_stored(connection_.load_data(load_statement(table), next_piece), rows.size());
}

// LOCAL turns errors in the data into warnings. The caller then finds the row with single statements.
void BulkLoader::require_stored(std::uint64_t stored, std::size_t sent) const {
  if (stored != sent || connection_.warning_count() > 0)
    throw Rejected("the server did not store every row as it was sent");
}

std::string_view BulkLoader::bytes_of(const BoundColumn& field, const changes::Value& value) {
  const changes::Column& column = field.column;
  converted_.clear();
  if (is_floating(column.type)) {
    literals_.append(converted_, field, value);
  } else if (column.type == changes::Type::timestamp || has_labels(column.type) ||
             (is_text(column.type) && !column.charset.starts_with("utf8"))) {
    literals_.append_bytes(converted_, field, value);
  } else {
    return value.text();
  }
  return converted_;
}

}  // namespace millrace::sink::my

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "binlog/events/byte_reader.hpp"
#include "binlog/events/event.hpp"
#include "binlog/events/table_map.hpp"
#include "changes/codec/charset.hpp"
#include "source/table_writer.hpp"

namespace millrace::binlog {

using source::RowOp;

bool is_rows_event(EventType type);

// The head of an event that holds changed rows of one table.
struct RowsEvent {
  explicit RowsEvent(const Event& event);

  RowOp op;
  bool is_compressed;
  bool may_hold_json_diffs;
  bool ends_statement;
  bool checks_foreign_keys;
  std::uint32_t time;
  std::uint64_t table_id;
  std::uint64_t column_count;
  std::string_view present;        // A bit for each column that the first image of a row holds,
  std::string_view present_after;  // and the same for an update's second.
  std::string_view images;
};

// Turns the row images of one table into records. All that depends only on the table is settled at
// construction, and no row allocates.
class RowDecoder {
 public:
  // `described` is what a Catalog made of the map.
  RowDecoder(const TableMap& map, changes::Table described, const mysql::ServerVersion& server,
             source::Stage& output);

  // As the stream shows it: without hidden columns.
  const changes::Table& table() const { return writer_.table(); }

  // Writes the `table` record, which must precede the rows.
  void announce() { writer_.announce(); }

  void write(const RowsEvent& rows);

 private:
  static constexpr std::size_t kHidden = SIZE_MAX;

  struct Field {
    ColumnStorage storage;
    changes::Column column;
    std::size_t place = kHidden;                // Among the columns of table().
    std::size_t json_index = 0;                 // Among the JSON columns.
    const changes::Charset* charset = nullptr;  // Only for text.
  };

  // The fields that an image holds. Most events repeat the bitmap of the one before.
  struct Subset {
    std::string bitmap;
    std::vector<const Field*> fields;
  };

  const Subset& select(Subset& cached, std::string_view bitmap) const;
  std::string_view read_diff_bits(ByteReader& in) const;
  void skip_value(ByteReader& in, const Field& field) const;

  // `Builder` is one of the two that a TableWriter supplies.
  template <typename Builder>
  void write_image(ByteReader& in, const Subset& subset, std::string_view diff_bits, Builder& row) const;
  template <typename Builder>
  static void write_value(ByteReader& in, const Field& field, Builder& value);
  template <typename Builder>
  static void write_string(std::string_view bytes, const Field& field, Builder& value);

  std::vector<Field> fields_;
  source::TableWriter writer_;
  std::size_t json_count_ = 0;
  Subset first_;
  Subset second_;
};

}  // namespace millrace::binlog

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "changes/redaction.hpp"
#include "changes/schema_change.hpp"
#include "changes/table.hpp"

// The records of millrace-stream(5), as a Reader yields them. Views and pointers last as long as their
// RecordBlock.
namespace millrace::changes {

// A Value is the content of one column in one row. It does not own its text.
class Value {
 public:
  // Says how to read text(). `absent` means that the row image leaves the column out, which is not NULL.
  enum class Kind : std::uint8_t {
    absent,
    null,
    number,   // The digits of any numeric type. They have been checked, so they are safe to put in SQL.
    text,     // UTF-8: also dates and times, labels and JSON.
    bytes,    // Raw bytes, not base64. In a text column they are in the column's character set.
    ordinal,  // The digits of an ENUM's index or a SET's bits.
    // A JSON document with the SQL types of values that its text cannot show, such as dates. The text is the
    // {"tag":"json",...} object of millrace-stream(5).
    typed_json,
    json_diff,      // A partial update of a JSON column. The text is the {"tag":"json-diff",...} object.
    document_diff,  // A partial update of a MongoDB document. The text is the diff alone.
  };

  Value() = default;
  Value(Kind kind, std::string_view text)
      : data_(text.data()), size_(static_cast<std::uint32_t>(text.size())), kind_(kind) {}

  Kind kind() const { return kind_; }
  std::string_view text() const { return {data_, size_}; }
  bool is_absent() const { return kind_ == Kind::absent; }
  bool is_null() const { return kind_ == Kind::null; }
  bool is_diff() const { return kind_ == Kind::json_diff || kind_ == Kind::document_diff; }
  bool operator==(const Value& other) const { return kind_ == other.kind_ && text() == other.text(); }

 private:
  const char* data_ = nullptr;
  std::uint32_t size_ = 0;
  Kind kind_ = Kind::absent;
};

// A Row has one value for each column of its table, or is empty if the record has no such image.
using Row = std::span<const Value>;

// Whether `row` gives every column its value, so that it does not depend on what the row held before.
bool is_whole(Row row);

// A Table as parsed from a `table` record, with that record's text. Each row's Record points to the
// DescribedTable that gives its columns.
struct DescribedTable : Table {
  std::uint64_t serial = 0;  // Unique in this process, so it can be the key of a cache.

  TableName source_name;  // As the stream has it, before a Renamer has changed `name`.
  std::string line;       // The `table` record.
};

// A `start` record, which says where a stream comes from and what it carries.
struct Start {
  std::string position{};              // The stream's changes are those after this position.
  std::string source{};                // Names the server, for people.
  bool is_snapshot = false;            // The stream begins with a first copy.
  std::string flavor{};                // The server's product: "mysql", "mariadb" or "mongodb".
  std::string version{};               // The server's version.
  std::vector<std::string> include{};  // The globs of the source's --include and --exclude.
  std::vector<std::string> exclude{};
  // The kinds of change that the stream carries, such as "insert". Empty if the stream does not say.
  std::vector<std::string> ops{};
  bool is_bounded = false;          // The stream will end by itself, as under --until.
  std::uint64_t expected_rows = 0;  // An estimate of the rows that are left to copy, or 0.
  std::string instance{};           // Identifies the running server, if the stream comes from one.
  std::uint64_t segment = 0;        // The number of the archive's segment file that holds the stream, or 0.
  Redaction redaction{};            // The source's --drop-column and --mask-column rules.
  std::string request{};            // The text of the CopyRequest that the stream answers, if any.
  bool is_undo = false;             // The stream is one transaction that takes back earlier changes.
};

// The kind of a stream record, which is its `op` field. `read` is an existing row that a copy has read.
enum class Op : std::uint8_t { start, table, read, insert, update, delete_, ddl, commit, end };

std::string_view op_name(Op op);

// A Record is one line of the stream. Its `op` says which of the other members are set.
struct Record {
  Op op = Op::end;
  bool foreign_key_checks = true;    // False if the source changed the row without checking foreign keys.
  bool are_cascades_logged = false;  // In an undo: the source logged each row that this change cascaded to.
  std::string_view line;             // As it was read, without the line end.
  std::string_view time;             // "2026-05-04T10:00:00Z", or empty.
  std::string_view position;         // Set for a commit.
  const DescribedTable* table = nullptr;  // Set for a `table` record and for a row.
  Row before;  // The row's images. An insert or a `read` has no `before`, and a delete no `after`.
  Row after;
  const Start* start = nullptr;
  const Ddl* ddl = nullptr;
  std::string_view query = {};  // The statement that changed a row, in UTF-8, if the stream carries it.

  bool is_row() const { return op >= Op::read && op <= Op::delete_; }
  bool is_logged_change() const { return is_row() && op != Op::read; }  // A row that no copy has read.
};

// Describes a row for a message, as in id=7, name="tea": by its key, or else by its first columns.
std::string describe_key(const Record& change);

// A run of consecutive records, which a Reader returns together. The block owns the memory that its records
// point to, so they stay valid as long as the block does.
struct RecordBlock {
  std::vector<Record> records;
  std::vector<std::shared_ptr<const void>> storage;
  std::size_t weight = 0;  // The approximate size in memory, in bytes.
};

}  // namespace millrace::changes

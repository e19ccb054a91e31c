#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "changes/codec/row_json.hpp"

namespace millrace::source {

enum class Format : std::uint8_t { millrace, debezium };

// The value of --format. Throws a UsageError.
Format parse_format(std::string_view name);

// Makes the payloads of Debezium's MySQL connector, as millrace-stream(5) describes them. Each `append`
// adds one JSON value, without a line end, and throws if the record cannot be told exactly.
class Debezium {
 public:
  // What follows comes after `position`, or is a copy of the state there.
  void continue_from(std::string_view position, bool is_copy);

  // `now` is in Unix milliseconds. Updates should have passed through KeyedChanges.
  void append_event(std::string& out, const changes::Record& change, std::int64_t now);
  void append_schema_change(std::string& out, const changes::Record& ddl, std::int64_t now);

  static void append_value(std::string& out, changes::Row image, std::size_t column,
                           const changes::Record& change);
  static std::int64_t now();

 private:
  void append_source(std::string& out, const changes::Record& record, std::int64_t now);

  std::string position_;
  std::string place_;  // The fields that come from `position_`, made when first needed.
  std::string connector_;
  bool is_copy_ = false;
  std::uint64_t row_ = 0;
  std::string time_;
  std::int64_t milliseconds_ = 0;  // Of `time_`.
};

}  // namespace millrace::source

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "changes/codec/row_json.hpp"

namespace millrace::source {

// The output formats that --format offers.
enum class Format : std::uint8_t { millrace, debezium };

// Parses the value of --format. Throws a UsageError.
Format parse_format(std::string_view name);

// Encodes records as Debezium events, as millrace-stream(5) describes them. Each `append` function adds one
// JSON value without a line end, and throws if the format cannot represent the record exactly.
class Debezium {
 public:
  // Sets the position that the next records follow or, if `is_copy`, are a snapshot of.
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
  std::string place_;  // The JSON fields for `position_`, computed when first needed.
  std::string connector_;
  bool is_copy_ = false;
  std::uint64_t row_ = 0;
  std::string time_;
  std::int64_t milliseconds_ = 0;  // `time_` in Unix milliseconds.
};

}  // namespace millrace::source

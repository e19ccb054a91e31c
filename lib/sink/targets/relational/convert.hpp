#pragma once

#include <string>

#include "changes/record.hpp"
#include "ddl/table.hpp"

// The values that ALTER TABLE leaves in the source's rows, which the binlog does not hold. The statement
// succeeded there, so what does not fit was cut to fit. Where the outcome is not certain, Rejected is thrown.
namespace millrace::sink::rel {

// What the outcome depends on besides the types.
struct SessionSettings {
  bool rounds_fractions = false;  // Of a second. Otherwise they are cut.
  std::string zone{};
  std::string clock{};  // Unix seconds with a fraction, or empty if they are not known.
};

// A value in the form of the stream, with its own text.
struct OwnedValue {
  changes::Value::Kind kind = changes::Value::Kind::null;
  std::string text{};

  bool operator==(const OwnedValue&) const = default;
};

// Whether every value of `from` stays the same, digit for digit.
bool keeps_values(const ddl::Column& from, const ddl::Column& to);

OwnedValue convert(const changes::Value& value, const ddl::Column& from, const ddl::Column& to,
                   const SessionSettings& session);

// What a row gets that gives the column no value.
OwnedValue default_of(const ddl::Column& column, const SessionSettings& session);

}  // namespace millrace::sink::rel

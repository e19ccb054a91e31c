#pragma once

#include <string>

#include "changes/record.hpp"
#include "changes/schema_change.hpp"

// The values that ALTER TABLE leaves in the source's rows, which the binlog does not hold. The statement
// succeeded there, so what does not fit was cut to fit. Where the outcome is not certain, Rejected is thrown.
namespace millrace::sink::rel {

using changes::SessionSettings;

// A value in the form of the stream, with its own text.
struct OwnedValue {
  changes::Value::Kind kind = changes::Value::Kind::null;
  std::string text{};

  bool operator==(const OwnedValue&) const = default;
};

// Whether every value of `from` stays the same, digit for digit.
bool keeps_values(const changes::ColumnDefinition& from, const changes::ColumnDefinition& to);

OwnedValue convert(const changes::Value& value, const changes::ColumnDefinition& from,
                   const changes::ColumnDefinition& to, const SessionSettings& session);

// What a row gets that gives the column no value.
OwnedValue default_of(const changes::ColumnDefinition& column, const SessionSettings& session);

}  // namespace millrace::sink::rel

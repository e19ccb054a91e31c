#pragma once

#include <cstdint>
#include <string>

#include "binlog/events/byte_reader.hpp"
#include "changes/codec/values.hpp"

// The binary forms of DECIMAL and of dates and times. Each function consumes one value.
namespace millrace::binlog {

// Appends the number without quotes, with `scale` digits after the point.
void read_decimal(ByteReader& in, unsigned precision, unsigned scale, std::string& out);

changes::DateTime read_date(ByteReader& in);
changes::DateTime read_time(ByteReader& in, unsigned scale);
changes::DateTime read_datetime(ByteReader& in, unsigned scale);
changes::DateTime read_timestamp(ByteReader& in, unsigned scale);

// These read the formats from before MySQL 5.6.4, in which only MariaDB stores fractions of a second.
changes::DateTime read_old_time(ByteReader& in, unsigned scale);
changes::DateTime read_old_datetime(ByteReader& in, unsigned scale);
changes::DateTime read_old_timestamp(ByteReader& in, unsigned scale);

// These unpack the server's in-memory format, which JSON values use: the fields above 24 bits of
// microseconds.
changes::DateTime unpack_time(std::int64_t packed);
changes::DateTime unpack_datetime(std::int64_t packed);

}  // namespace millrace::binlog

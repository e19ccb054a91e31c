#pragma once

#include <cstdint>
#include <string>

#include "binlog/events/byte_reader.hpp"
#include "changes/codec/values.hpp"

// The binary forms of DECIMAL and of dates and times. Each function consumes one value.
namespace millrace::binlog {

// Appends bare digits, with all of the scale.
void read_decimal(ByteReader& in, unsigned precision, unsigned scale, std::string& out);

changes::DateTime read_date(ByteReader& in);
changes::DateTime read_time(ByteReader& in, unsigned scale);
changes::DateTime read_datetime(ByteReader& in, unsigned scale);
changes::DateTime read_timestamp(ByteReader& in, unsigned scale);

// The forms before MySQL 5.6.4. Only MariaDB has them with a scale.
changes::DateTime read_old_time(ByteReader& in, unsigned scale);
changes::DateTime read_old_datetime(ByteReader& in, unsigned scale);
changes::DateTime read_old_timestamp(ByteReader& in, unsigned scale);

// The server's form in memory, which JSON stores: the fields above 24 bits of microseconds.
changes::DateTime unpack_time(std::int64_t packed);
changes::DateTime unpack_datetime(std::int64_t packed);

}  // namespace millrace::binlog

#pragma once

#include <cstdint>
#include <string>

#include "binlog/events/bytes.hpp"
#include "changes/codec/values.hpp"

// The binary forms of DECIMAL and of dates and times. Each function consumes one value.
namespace millrace::binlog {

// Appends bare digits, with all of the scale.
void read_decimal(Bytes& in, unsigned precision, unsigned scale, std::string& out);

changes::Moment read_date(Bytes& in);
changes::Moment read_time(Bytes& in, unsigned scale);
changes::Moment read_datetime(Bytes& in, unsigned scale);
changes::Moment read_timestamp(Bytes& in, unsigned scale);

// The forms before MySQL 5.6.4. Only MariaDB has them with a scale.
changes::Moment read_old_time(Bytes& in, unsigned scale);
changes::Moment read_old_datetime(Bytes& in, unsigned scale);
changes::Moment read_old_timestamp(Bytes& in, unsigned scale);

// The server's form in memory, which JSON stores: the fields above 24 bits of microseconds.
changes::Moment unpack_time(std::int64_t packed);
changes::Moment unpack_datetime(std::int64_t packed);

}  // namespace millrace::binlog

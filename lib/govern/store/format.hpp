#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "govern/store/store.hpp"

// How records are stored, the same in a file and in Redis:
//
//   govern VERSION EXPIRES SIZE CHECKSUM \n NAME \n VALUE [revision TIME \n]
//
// SIZE and CHECKSUM cover NAME \n VALUE. Other bytes than a revision after that mean nothing. Numbers are
// decimal, and times are nanoseconds since the Unix epoch. Most values are rows: lines of words, of which the
// first says what the row is. In NAME and in words, '%', spaces and control characters are written as %XX.
namespace millrace::govern {

std::string_view name_of(RecordKind kind);

// Whether records of this kind must survive a power loss. The others change with every call.
bool is_durable(RecordKind kind);

std::string encode_record(const Key& key, const Entry& entry);

struct DecodedRecord {
  std::string name;
  Entry entry;
};

// Nothing if it has expired, or was damaged and is not durable. Other damage and a newer version are errors,
// in which `place` stands for the record.
std::optional<DecodedRecord> decode_record(std::string_view bytes, RecordKind kind, Instant now,
                                           std::string_view place);

// From the first line alone. Records that cannot be read never expire.
Instant expiry_of(std::string_view bytes);

}  // namespace millrace::govern

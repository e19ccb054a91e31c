#include "binlog/events/gtid_events.hpp"

#include <bit>

#include "binlog/events/byte_reader.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::binlog {
namespace {

constexpr std::size_t kUuidSize = 16;
constexpr std::uint64_t kMicroseconds = 1'000'000;

void assign_uuid(std::string& text, std::string_view bytes) {
  text.clear();
  ByteReader in(bytes);
  for (const std::size_t group : {4U, 2U, 2U, 2U, 6U}) {
    if (!text.empty()) text += '-';
    sys::append_hex(text, in.take(group));
  }
}

// A position carries the set as text, so the text must parse back to the same set.
void require_sound(const mysql::GtidSet& set) {
  if (mysql::GtidSet::parse(set.text()) != set) fail_damaged("a GTID is impossible");
}

// In MySQL's serialization format, the low bits of the first byte count the bytes that follow.
std::uint64_t read_varint(ByteReader& in) {
  const std::uint8_t first = in.byte();
  const int more = std::countr_one(first);
  if (more == 8) return in.little(8);
  return (first | in.little(static_cast<std::size_t>(more)) << 8) >> (more + 1);
}

void read_untagged(ByteReader in, GtidEvent& gtid) {
  in.byte();
  assign_uuid(gtid.uuid, in.take(kUuidSize));
  gtid.number = in.little(8);
  if (gtid.kind == GtidEvent::Kind::mysql && static_cast<std::int64_t>(gtid.number) < 1) {
    fail_damaged("a GTID is impossible");
  }
  constexpr std::size_t kClockSize = 17;
  constexpr std::size_t kTimeSize = 7;
  if (in.size() < kClockSize + kTimeSize) return;
  in.take(kClockSize);
  constexpr std::uint64_t kAnotherTimeFollows = std::uint64_t{1} << 55;
  gtid.commit_time =
      static_cast<std::uint32_t>((in.little(kTimeSize) & ~kAnotherTimeFollows) / kMicroseconds);
}

// The event holds a version, a size, the number of the last mandatory field, and then numbered fields in
// order.
void read_tagged(ByteReader in, GtidEvent& gtid) {
  enum Field { uuid = 1, number = 2, tag = 3, commit_time = 6 };
  gtid.uuid.clear();
  gtid.number = 0;
  for (int i = 0; i < 3; ++i) read_varint(in);
  for (std::uint64_t field = 0; field < commit_time;) {
    field = read_varint(in);
    if (field == uuid) {
      char bytes[kUuidSize];
      for (char& byte : bytes) byte = static_cast<char>(read_varint(in));
      assign_uuid(gtid.uuid, {bytes, kUuidSize});
      continue;
    }
    const std::uint64_t value = read_varint(in);
    if (field == number) gtid.number = value >> 1;  // Its lowest bit is the sign.
    if (field == tag) gtid.tag = in.take(value);
    if (field == commit_time) gtid.commit_time = static_cast<std::uint32_t>(value / kMicroseconds);
  }
  mysql::GtidSet alone;
  gtid.add_to(alone);
  require_sound(alone);
}

mysql::GtidSet parse_previous_gtids(ByteReader in) {
  const std::uint64_t header = in.little(8);
  const bool has_tags = header >> 56 == 1;
  mysql::GtidSet set;
  std::string uuid;
  for (std::uint64_t count = has_tags ? header << 8 >> 16 : header; count > 0; --count) {
    assign_uuid(uuid, in.take(kUuidSize));
    const std::string_view tag = has_tags ? in.take(read_varint(in)) : "";
    for (std::uint64_t ranges = in.little(8); ranges > 0; --ranges) {
      const std::uint64_t first = in.little(8);
      const std::uint64_t end = in.little(8);
      if (first == 0 || end <= first) fail_damaged("a range of GTIDs is empty");
      set.add(uuid, tag, {first, end - 1});
    }
  }
  require_sound(set);
  return set;
}

mysql::GtidSet parse_gtid_list(ByteReader in) {
  mysql::GtidSet set;
  for (std::uint32_t count = in.u32() & 0x0fffffff; count > 0; --count)
    set.add({in.u32(), in.u32(), in.little(8)});
  return set;
}

}  // namespace

void GtidEvent::read(const Event& event) {
  ByteReader in(event.body);
  tag.clear();
  commit_time = 0;
  stands_for_begin = false;
  if (event.type == EventType::domain_gtid) {
    constexpr std::uint8_t kStandalone = 1;
    kind = Kind::mariadb;
    number = in.little(8);
    domain = in.u32();
    server = event.server_id;
    stands_for_begin = (in.byte() & kStandalone) == 0;
  } else {
    kind = event.type == EventType::anonymous_gtid ? Kind::anonymous : Kind::mysql;
    (event.type == EventType::tagged_gtid ? read_tagged : read_untagged)(in, *this);
  }
}

void GtidEvent::add_to(mysql::GtidSet& set) const {
  if (kind == Kind::mysql) set.add(uuid, tag, {number, number});
  if (kind == Kind::mariadb) set.add({domain, server, number});
}

mysql::GtidSet parse_earlier_gtids(const Event& event) {
  return (event.type == EventType::gtid_list ? parse_gtid_list
                                             : parse_previous_gtids)(ByteReader(event.body));
}

}  // namespace millrace::binlog

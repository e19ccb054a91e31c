#include "binlog/input/dump_connection.hpp"

#include "binlog/events/byte_reader.hpp"
#include "sys/process/host.hpp"

namespace millrace::binlog {
namespace {

constexpr std::uint8_t kDumpCommand = 0x12;
constexpr std::uint16_t kNonBlocking = 1;
constexpr std::uint16_t kSendAnnotations = 2;

// MySQL 8.4 renamed the variables. Capability 4 asks MariaDB for its GTID events. The timeout lets a stalled
// reader keep its connection.
constexpr std::string_view kGreeting =
    "SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32',"
    " @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000,"
    " @mariadb_slave_capability = 4, SESSION net_write_timeout = 31536000";

// The id is random because a server disconnects any other reader that has the same id.
std::uint32_t unique_server_id() { return static_cast<std::uint32_t>(sys::random_bits()) | 0x80000000; }

}  // namespace

mysql::Connection DumpConnection::connect(const mysql::Url& url) {
  return mysql::Connection(url, {.read_timeout = 2 * kLongestSilence});
}

DumpConnection::DumpConnection(mysql::Connection connection, const mysql::LogPoint& from, AtEnd at_end,
                               bool with_queries)
    : connection_(std::move(connection)), point_(from) {
  connection_.execute(kGreeting);
  std::string request;
  append_little(request, from.offset, 4);
  const bool annotates = with_queries && connection_.server().is_mariadb();
  append_little(request, (at_end == AtEnd::stop ? kNonBlocking : 0) | (annotates ? kSendAnnotations : 0), 2);
  append_little(request, unique_server_id(), 4);
  connection_.send_command(kDumpCommand, request + from.file);
}

std::optional<Event> DumpConnection::next() {
  std::string_view packet = connection_.read_packet();
  if (!packet.starts_with('\0')) return std::nullopt;
  packet.remove_prefix(1);
  try {
    if (const Event header = parse_header(packet); is_heartbeat(header)) return header;
    Event event = checksums_.verify(packet);
    place(event, packet.size());
    return event;
  } catch (const sys::Error& error) {
    sys::fail("{}: {}", point_.text(), error.what());
  }
}

void DumpConnection::place(Event& event, std::size_t size) {
  const bool is_repeated =
      event.type == EventType::format_description || event.type == EventType::start_encryption;
  const bool is_made_up =
      (event.flags & Event::kArtificial) != 0 || (is_repeated && event.logged_end <= point_.offset);
  if (!is_made_up) {
    event.end = point_.offset = end_offset(point_.offset, event.logged_end, size);
    event.begin = event.end - size;
  }
  if (event.type == EventType::rotate) {
    ByteReader body(event.body);
    point_.offset = body.little(8);
    point_.file = body.rest();
  }
}

}  // namespace millrace::binlog

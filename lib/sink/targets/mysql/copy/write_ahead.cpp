#include "sink/targets/mysql/copy/write_ahead.hpp"

#include <algorithm>
#include <future>
#include <utility>

namespace millrace::sink::my {

// An index build may be waiting for the locks of the two connections, and its owner waits for the build.
WriteAhead::~WriteAhead() {
  if (!has_uncommitted_rows()) return;
  session_.connection(0).interrupt();
  session_.connection(1).interrupt();
}

bool WriteAhead::are_independent(std::span<const BoundChange> changes) {
  return std::ranges::all_of(changes, [](const BoundChange& change) {
    const TableBinding& table = *change.table;
    return table.is_transactional && !table.is_sequence && !table.has_other_unique_key;
  });
}

bool WriteAhead::write(std::span<const BoundChange> changes, std::span<const BoundChange> following,
                       std::span<const changes::Record> following_records) {
  written_ = following_records;
  auto ahead = std::async(std::launch::async, [&] { return write_without_waiting(1, following); });
  const bool is_written = write_without_waiting(0, changes);
  if (!ahead.get() || !is_written) rollback();
  return is_written;
}

bool WriteAhead::take_written(std::span<const changes::Record> records) {
  if (written_.empty() || records.data() != std::exchange(written_, {}).data()) return false;
  is_on_second_ = true;
  return true;
}

void WriteAhead::rollback() {
  if (has_uncommitted_rows()) session_.connection(1).execute("ROLLBACK");
  written_ = {};
}

// Neither connection commits before both have written. If one waited for the other's lock, or for an index
// build that waits for the other, the server would see no deadlock. So each gives up after a second. Any
// failure is rolled back and yields false, and the ordinary way then reports it if it recurs.
bool WriteAhead::write_without_waiting(std::size_t lane, std::span<const BoundChange> changes) {
  WatchedConnection& connection = session_.connection(lane);
  constexpr std::string_view kRestore = "SET lock_wait_timeout = DEFAULT, innodb_lock_wait_timeout = DEFAULT";
  connection.execute("SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1");
  try {
    writers_[lane].write_merged(changes);
  } catch (const sys::Error&) {
    connection.execute(fmt::format("ROLLBACK; {}", kRestore));
    return false;
  }
  connection.execute(kRestore);
  return true;
}

}  // namespace millrace::sink::my

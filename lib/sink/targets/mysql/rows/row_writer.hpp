#pragma once

#include <set>
#include <span>

#include "sink/targets/mysql/rows/literal_writer.hpp"
#include "sink/targets/mysql/rows/statement_batch.hpp"

namespace millrace::sink::my {

// The tables without a key that these changes update or delete from often enough for write_merged() to merge.
std::set<const TableBinding*> busy_keyless_tables(std::span<const BoundChange> changes);

// Writes changes within a connection's transaction, and leaves that open.
class RowWriter {
 public:
  RowWriter(WatchedConnection& connection, std::size_t largest_packet)
      : connection_(connection), largest_packet_(largest_packet) {}

  // As few statements as give the same result. Throws Rejected if any of them fails.
  void write_merged(std::span<const BoundChange> changes);

  // A statement for each change, so that the one that fails is known.
  void write_singly(std::span<const BoundChange> changes, const RejectHandler& reject);

 private:
  WatchedConnection& connection_;
  std::size_t largest_packet_;
  LiteralWriter literals_;
};

}  // namespace millrace::sink::my

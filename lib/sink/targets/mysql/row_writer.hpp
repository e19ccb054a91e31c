#pragma once

#include <set>
#include <span>

#include "sink/targets/mysql/literals.hpp"
#include "sink/targets/mysql/script.hpp"

namespace millrace::sink::my {

// The tables without a key that these changes update or delete from often enough for write_merged() to merge.
std::set<const Binding*> busy_keyless_tables(std::span<const Change> changes);

// Writes changes within a link's transaction, and leaves that open.
class RowWriter {
 public:
  RowWriter(Link& link, std::size_t largest_packet) : link_(link), largest_packet_(largest_packet) {}

  // As few statements as give the same result. Throws Rejected if any of them fails.
  void write_merged(std::span<const Change> changes);

  // A statement for each change, so that the one that fails is known.
  void write_singly(std::span<const Change> changes, const Reject& reject);

 private:
  Link& link_;
  std::size_t largest_packet_;
  Literals literals_;
};

}  // namespace millrace::sink::my

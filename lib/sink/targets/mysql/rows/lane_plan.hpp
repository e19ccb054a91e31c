#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "sink/target.hpp"
#include "sink/targets/mysql/rows/table_binding.hpp"

namespace millrace::sink::my {

// How one batch is shared among connections that commit on their own. Each lane stores the plan with its
// rows, so that after a crash the changes it has applied can be told from the rest, whatever the options and
// the size of batches are then.
struct LanePlan {
  // All of a table's changes go to `lane`, or else each to where the values of `columns` point, or else
  // round-robin from `lane` on.
  struct Route {
    std::size_t lane = 0;
    std::vector<std::size_t> columns;
    bool takes_turns = false;
  };

  std::size_t lanes = 1;
  std::string through;  // The batch's last position. Empty in a copy, where lanes take consecutive rows.
  std::map<changes::TableName, Route> routes;

  // Changes whose order could matter share a lane.
  static LanePlan make(std::span<const BoundChange> changes, Order order, std::size_t lanes,
                       std::string through);

  // The lane of change number `index` of `count`, or `lanes` if the plan does not know its table. Each
  // change must be dealt once, in order, since that moves the turn on.
  std::size_t deal(const BoundChange& change, std::size_t index, std::size_t count);

  std::string encode() const;
  static LanePlan decode(std::string_view text);
};

}  // namespace millrace::sink::my

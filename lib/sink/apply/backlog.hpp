#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "changes/codec/record_parser.hpp"

namespace millrace::sink {

using Records = std::span<const changes::Record>;
using PieceHandler = std::function<void(Records)>;

// The input that the target has not yet committed: closed transactions, then an open one. A transaction that
// outgrows memory moves to a compressed file, and can be read from there any number of times.
class Backlog {
 public:
  // A batch of about this many bytes is as large as pays.
  static constexpr std::size_t kFullWeight = 32 << 20;

  explicit Backlog(changes::Renamer rename);
  ~Backlog();

  // Each record comes from the block that was last given to hold().
  void hold(std::shared_ptr<const changes::Block> block);
  void add(const changes::Record& record);

  void close_transaction();
  void drop_open_transaction();

  // Frees the blocks that no record needs. Call it between blocks.
  void trim();

  // Moves the open transaction to disk. The closed ones must be gone.
  void spill();

  bool has_closed() const { return closed_ > 0; }
  bool has_closed_rows() const { return has_closed_rows_; }
  bool has_open_rows() const { return has_open_rows_; }
  bool is_spilled() const { return spill_ != nullptr; }
  std::size_t weight() const { return weight_; }

  // The closed transactions: in one piece, unless is_spilled().
  void read_closed(const PieceHandler& handle);
  void drop_closed();

 private:
  class Spill;

  struct Held {
    std::shared_ptr<const changes::Block> block;
    std::size_t records = 0;  // How many of `records_` come from it.
  };

  changes::Renamer rename_;
  std::deque<Held> held_;
  std::vector<changes::Record> records_;
  std::size_t closed_ = 0;
  std::size_t weight_ = 0;
  bool has_closed_rows_ = false;
  bool has_open_rows_ = false;
  std::unique_ptr<Spill> spill_;  // What comes before `records_`.
};

}  // namespace millrace::sink

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_set>

#include "sink/apply/backlog.hpp"
#include "sink/apply/block_input.hpp"
#include "sink/apply/committer.hpp"
#include "sink/apply/continuity.hpp"
#include "sink/apply/renames.hpp"
#include "sink/apply/until.hpp"

namespace millrace::sink {

enum class DdlPolicy { apply, skip, stop };

struct ApplierOptions {
  Order order = Order::transaction;
  DdlPolicy ddl = DdlPolicy::apply;  // Outside the first copy.
  Renames renames;
  std::string dead_letter;
  std::optional<Until> until;

  // If set, it is asked before each change, and gives zero or else how long to wait before asking again.
  std::function<sys::Duration()> pace;

  // How long to retry. By default a minute for input that will end by itself, or else for ever.
  std::optional<sys::Duration> retry_for;

  // A batch ends at about this many bytes, and a transaction that exceeds half of it moves to a file.
  std::size_t batch_weight = Backlog::kFullWeight;

  // Tells the user that the target has begun to fail.
  std::function<void(std::string_view)> warn = cli::say;

  // Applies `renames`. The Applier's input must be parsed with it.
  changes::Renamer renamer() const;
};

// Applies the streams on a descriptor to a target. A batch is whatever has arrived while the last one was
// being written, so it grows with the backlog, and a lone commit waits for nothing.
class Applier {
 public:
  // Opens the target.
  Applier(BlockInput& input, Target& target, Monitor& monitor, Clock& clock, ApplierOptions options);

  // Returns at the end of the input, or at a commit once the monitor says stop. Before it throws for a fault
  // in the input, it commits the whole transactions that came before.
  void apply();

 private:
  enum class Phase { between_streams, copy, known_copy, changes };

  // A `ddl` record that waits for its commit, with all that it points to.
  struct HeldDdl {
    changes::Record record;
    changes::Ddl statement;
    std::shared_ptr<const changes::Block> block;
  };

  void consume();
  bool pass_gate();
  bool await_turn();
  void rest();
  void accept(const std::shared_ptr<const changes::Block>& block);
  void on_start(const changes::Record& record);
  void on_change(const changes::Record& record);
  void on_ddl(const changes::Record& record, const std::shared_ptr<const changes::Block>& block);
  void on_commit(const changes::Record& record);
  std::vector<HeldDdl> statements_of(std::span<const HeldDdl> records) const;
  const changes::Record* prepare(HeldDdl& ddl) const;
  const changes::Record* apply_all_but_last_ddl(std::string_view position);
  bool lies_past_until(const changes::Record& commit, bool is_new) const;
  void skip_rest();
  void on_end();
  void drop_open_transaction();
  bool has_most_tables() const { return batch_tables_.size() >= target_.most_tables(); }
  void flush(const changes::Record* ddl = nullptr);
  void deliver(TargetTransaction work);
  void charge(sys::Duration Status::* stage);
  bool gives_up(sys::Duration failing) const;

  BlockInput& input_;
  Target& target_;
  Monitor& monitor_;
  Clock& clock_;
  ApplierOptions options_;
  changes::Start stream_;
  Committer committer_;
  Continuity continuity_;
  Backlog backlog_;
  Phase phase_ = Phase::between_streams;
  bool has_seen_stream_ = false;
  bool has_arrived_ = false;  // At --until.
  std::vector<HeldDdl> ddl_;
  std::unordered_set<std::uint64_t> batch_tables_;  // The serials of the tables that the backlog has rows of.
  std::uint64_t last_table_ = 0;
  std::string disorder_;  // Why --order none cannot take the open transaction.
  std::string clash_;     // Why --rename cannot take a table that the input has described.
  sys::Time last_rest_;
  sys::Time charged_until_ = clock_.now();
};

}  // namespace millrace::sink

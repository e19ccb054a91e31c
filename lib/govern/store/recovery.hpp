#pragma once

#include <optional>
#include <string>

#include "govern/store/store.hpp"

// What to do when a server has lost writes, as Redis does in a restart, a failover or a flush. Two things
// make up for it: a grace period in which live holders register again, and each host's copy of the records.
namespace millrace::govern {

// A stretch of time in which one server lost nothing. It is kept as a record beside the others, so a loss
// shows in that the record is missing or names another server.
struct Epoch {
  std::string server;
  Instant began{};
  Duration grace{};  // From `began`, until every lease of an earlier epoch has been renewed or given up.
  bool follows_restart = false;  // A server that was known before had only just started at `began`.

  Duration longest_lease{};  // Callers may differ in this.
  Instant longest_lease_until{};

  Instant policies_changed{};  // Tells a host that its copy of some policy is out of date.

  static std::optional<Epoch> decode(const std::optional<Entry>& entry);
  Entry encode() const;
};

// The epoch for a caller with this `lease`: the `stored` one if it still holds, and else a new one. `copied`
// is the last that this host saw.
Epoch current_epoch(const std::optional<Epoch>& stored, const std::optional<Epoch>& copied,
                    const Transaction& transaction, Duration lease);

// Whether records of this kind carry a revision, and are restored from a copy.
bool is_restorable(RecordKind kind);

// The record to go on with: `stored`, unless `copied` is a later revision, which the server must have lost.
std::optional<Entry> restore(RecordKind kind, const std::optional<Entry>& stored,
                             const std::optional<Entry>& copied, Instant now);

}  // namespace millrace::govern

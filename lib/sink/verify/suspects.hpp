#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::sink::verify {

using Key = std::vector<std::string>;                    // The bytes of its cells.
using Digest = std::pair<std::uint64_t, std::uint64_t>;  // Of all cells of a row.
using Rows = std::map<Key, Digest>;

struct Difference {
  Key key;
  std::string_view kind;  // "missing", "extra" or "differs", as seen on the target.

  bool operator==(const Difference&) const = default;
};

// Tells drift from lag, for rows that once differed. No I/O.
//
// In a round, the source is looked at, the target catches up with that moment and is looked at, and the
// source is looked at again. A row is cleared if the target has any version that the source showed meanwhile.
// It has drifted if the source's version has stood still for several rounds: in a single one, it might have
// changed and changed back unseen. It has also drifted if the source's changes never reach the target.
class Suspects {
 public:
  void add(const Key& key) { cases_.try_emplace(key); }
  std::size_t size() const { return cases_.size(); }
  std::vector<Key> keys() const;

  // Both take what a server holds under keys().
  void see_source(const Rows& rows);
  std::vector<Difference> end_round(const Rows& target);

  // After the last round: takes out the rows that stayed as they were on the target throughout.
  std::vector<Difference> take_stuck();

 private:
  using Version = std::optional<Digest>;

  struct Case {
    std::set<Version> versions;  // Of this round, and the last one of the round before.
    Version latest;
    unsigned still_rounds = 0;
    std::set<Version> on_target;  // Two at most.

    std::string_view kind(const Version& found) const {
      return !found ? "missing" : !latest ? "extra" : "differs";
    }
  };

  std::map<Key, Case> cases_;
};

}  // namespace millrace::sink::verify

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "govern/store/store.hpp"

namespace millrace::govern {

struct Member {
  std::uint64_t id = 0;  // Of the process that keeps it listed.
  std::string address;
  std::string zone;
  Instant expires = kNever;
  Instant picked_at{};
  Instant ejected_until{};
};

// The healthy members of one service.
struct Service {
  std::vector<Member> members;

  // Leaves out those that are gone. In an outage nobody can renew, so the last known members all stay.
  static Service decode(const Transaction& transaction, std::size_t index);
  std::optional<Entry> encode(Instant now) const;

  // Adds `member`, or renews it.
  void add_or_renew(const Member& member);
  void remove(std::uint64_t id);

  // Takes members in turn: those of `zone` if it has any, and ejected ones only if there is no other.
  // There must be a member.
  std::string pick(std::string_view zone, Instant now);
  void record(std::string_view address, bool succeeded, Instant now);
};

}  // namespace millrace::govern

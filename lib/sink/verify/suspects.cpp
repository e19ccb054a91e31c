#include "sink/verify/suspects.hpp"

namespace millrace::sink::verify {
namespace {

constexpr unsigned kStillRounds = 3;
constexpr std::size_t kMostVersions = 500'000;  // Of all rows together.

std::optional<Digest> version_in(const Rows& rows, const Key& key) {
  const auto found = rows.find(key);
  return found == rows.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::vector<Key> Suspects::keys() const {
  std::vector<Key> keys;
  for (const auto& entry : cases_) keys.push_back(entry.first);
  return keys;
}

void Suspects::see_source(const Rows& rows) {
  for (auto& [key, suspect] : cases_) {
    suspect.latest = version_in(rows, key);
    if (suspect.versions.size() < 2 + kMostVersions / cases_.size()) suspect.versions.insert(suspect.latest);
  }
}

std::vector<Difference> Suspects::end_round(const Rows& target) {
  std::vector<Difference> found;
  for (auto at = cases_.begin(); at != cases_.end();) {
    auto& [key, suspect] = *at;
    const Version version = version_in(target, key);
    const bool is_cleared = suspect.versions.contains(version);
    suspect.still_rounds = suspect.versions.size() == 1 ? suspect.still_rounds + 1 : 0;
    suspect.versions = {suspect.latest};
    if (suspect.on_target.size() < 2) suspect.on_target.insert(version);
    const bool has_drifted = !is_cleared && suspect.still_rounds >= kStillRounds;
    if (has_drifted) found.push_back({key, suspect.kind(version)});
    at = is_cleared || has_drifted ? cases_.erase(at) : std::next(at);
  }
  return found;
}

std::vector<Difference> Suspects::take_stuck() {
  std::vector<Difference> found;
  for (const auto& [key, suspect] : cases_) {
    if (suspect.on_target.size() == 1) found.push_back({key, suspect.kind(*suspect.on_target.begin())});
  }
  for (const Difference& difference : found) cases_.erase(difference.key);
  return found;
}

}  // namespace millrace::sink::verify

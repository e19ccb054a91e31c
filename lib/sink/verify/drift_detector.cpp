#include "sink/verify/drift_detector.hpp"

namespace millrace::sink::verify {
namespace {

constexpr unsigned kUnchangedRounds = 3;
constexpr std::size_t kMostVersions = 500'000;  // A limit for all rows together.

std::optional<RowDigest> version_in(const RowDigests& rows, const RowKey& key) {
  const auto found = rows.find(key);
  return found == rows.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::vector<RowKey> DriftDetector::keys() const {
  std::vector<RowKey> keys;
  for (const auto& entry : suspects_) keys.push_back(entry.first);
  return keys;
}

void DriftDetector::see_source(const RowDigests& rows) {
  for (auto& [key, suspect] : suspects_) {
    suspect.latest = version_in(rows, key);
    if (suspect.versions.size() < 2 + kMostVersions / suspects_.size())
      suspect.versions.insert(suspect.latest);
  }
}

std::vector<RowDifference> DriftDetector::end_round(const RowDigests& target) {
  std::vector<RowDifference> found;
  for (auto at = suspects_.begin(); at != suspects_.end();) {
    auto& [key, suspect] = *at;
    const Version version = version_in(target, key);
    const bool is_cleared = suspect.versions.contains(version);
    suspect.unchanged_rounds = suspect.versions.size() == 1 ? suspect.unchanged_rounds + 1 : 0;
    suspect.versions = {suspect.latest};
    if (suspect.on_target.size() < 2) suspect.on_target.insert(version);
    const bool has_drifted = !is_cleared && suspect.unchanged_rounds >= kUnchangedRounds;
    if (has_drifted) found.push_back({key, suspect.kind(version)});
    at = is_cleared || has_drifted ? suspects_.erase(at) : std::next(at);
  }
  return found;
}

std::vector<RowDifference> DriftDetector::take_unchanged() {
  std::vector<RowDifference> found;
  for (const auto& [key, suspect] : suspects_) {
    if (suspect.on_target.size() == 1) found.push_back({key, suspect.kind(*suspect.on_target.begin())});
  }
  for (const RowDifference& difference : found) suspects_.erase(difference.key);
  return found;
}

}  // namespace millrace::sink::verify

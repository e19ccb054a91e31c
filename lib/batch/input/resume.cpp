#include "batch/input/resume.hpp"

#include <algorithm>

namespace millrace::batch {

using Entry = History::Entry;

Resume::Resume(JobList& list, std::vector<Entry> entries, Identify identify, bool retries_failures)
    : list_(list),
      entries_(std::move(entries)),
      identify_(std::move(identify)),
      retries_failures_(retries_failures) {
  const auto key = [](const Entry& entry) { return std::pair(entry.identity, entry.seq); };
  std::ranges::reverse(entries_);
  std::ranges::stable_sort(entries_, {}, key);
  entries_.erase(std::ranges::unique(entries_, {}, key).begin(), entries_.end());
  claimed_.resize(entries_.size());
  passed_.resize(entries_.size());
}

std::optional<Job> Resume::next() {
  while (const Identified* current = look_ahead(0)) {
    const Entry* entry = claim(*current);
    Job job = std::move(ahead_.front().job);
    ahead_.pop_front();
    if (entry != nullptr) job.logged_seq = entry->seq;
    if (entry == nullptr || (entry->failed && retries_failures_)) return job;
    if (entry->failed) ++skipped_failures_;
  }
  return std::nullopt;
}

const Resume::Identified* Resume::look_ahead(std::uint64_t distance) {
  while (ahead_.size() <= distance && !ended_) {
    std::optional<Job> job = list_.next();
    ended_ = !job;
    if (ended_) break;
    const Identity identity = identify_(*job);
    ahead_.push_back({std::move(*job), identity});
  }
  return distance < ahead_.size() ? &ahead_[distance] : nullptr;
}

const Entry* Resume::claim(const Identified& current) {
  const auto index = [this](auto entry) { return static_cast<std::size_t>(entry - entries_.begin()); };
  const std::uint64_t seq = current.job.seq;
  const auto same = std::ranges::equal_range(entries_, current.identity, {}, &Entry::identity);
  if (same.empty()) return nullptr;
  auto entry = std::ranges::lower_bound(same, seq, {}, &Entry::seq);
  if (entry == same.end() || entry->seq != seq) {
    const auto is_spoken_for = [&] {
      if (claimed_[index(entry)]) return true;
      const Identified* owner = entry->seq > seq ? look_ahead(entry->seq - seq) : nullptr;
      return owner != nullptr && owner->identity == current.identity;
    };
    std::size_t& passed = passed_[index(same.begin())];
    for (entry = same.begin() + static_cast<std::ptrdiff_t>(passed); entry != same.end() && is_spoken_for();
         ++entry) {
      ++passed;
    }
    if (entry == same.end()) return nullptr;
  }
  claimed_[index(entry)] = true;
  return &*entry;
}

}  // namespace millrace::batch

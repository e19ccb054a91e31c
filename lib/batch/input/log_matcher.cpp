#include "batch/input/log_matcher.hpp"

#include <algorithm>
#include <deque>
#include <tuple>

#include "batch/spool.hpp"
#include "launch/message.hpp"

namespace millrace::batch {
namespace {

using Entry = History::Entry;

class LogMatcher final : public JobList {
 public:
  LogMatcher(std::unique_ptr<JobList> list, std::vector<Entry> entries, Identify identify)
      : list_(std::move(list)), entries_(std::move(entries)), identify_(std::move(identify)) {
    std::ranges::sort(entries_, [](const Entry& a, const Entry& b) {
      return std::tie(a.identity, a.seq, b.line) < std::tie(b.identity, b.seq, a.line);
    });
    const auto key = [](const Entry& entry) { return std::pair(entry.identity, entry.seq); };
    entries_.erase(std::ranges::unique(entries_, {}, key).begin(), entries_.end());
    claimed_.resize(entries_.size());
    passed_.resize(entries_.size());
  }

  std::optional<Job> next() override {
    const bool was_read_ahead = !identities_ahead_.empty();
    std::optional<Job> job = was_read_ahead ? launch::decode<Job>(jobs_ahead_.read_record(offset_)) : read();
    if (!job || entries_.empty()) return job;
    const Identity identity = was_read_ahead ? identities_ahead_.front() : identify_(*job);
    if (was_read_ahead) identities_ahead_.pop_front();
    if (identities_ahead_.empty()) {
      jobs_ahead_.clear();
      offset_ = 0;
    }
    if (const Entry* entry = claim(identity, job->seq)) {
      job->logged_seq = entry->seq;
      job->log_line = entry->line;
    }
    return job;
  }

 private:
  std::optional<Job> read() {
    std::optional<Job> job = ended_ ? std::nullopt : list_->next();
    ended_ = !job;
    return job;
  }

  // Whether the job that comes `distance` places after the current one has this identity.
  bool is_ahead(const Identity& identity, std::uint64_t distance) {
    while (identities_ahead_.size() < distance) {
      const std::optional<Job> job = read();
      if (!job) return false;
      identities_ahead_.push_back(identify_(*job));
      jobs_ahead_.append_record(launch::encode(*job));
    }
    return identities_ahead_[distance - 1] == identity;
  }

  const Entry* claim(const Identity& identity, std::uint64_t seq) {
    const auto index = [this](auto entry) { return static_cast<std::size_t>(entry - entries_.begin()); };
    const auto same = std::ranges::equal_range(entries_, identity, {}, &Entry::identity);
    if (same.empty()) return nullptr;
    auto entry = std::ranges::lower_bound(same, seq, {}, &Entry::seq);
    if (entry == same.end() || entry->seq != seq) {
      const auto is_spoken_for = [&] {
        return claimed_[index(entry)] || (entry->seq > seq && is_ahead(identity, entry->seq - seq));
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

  std::unique_ptr<JobList> list_;
  std::vector<Entry> entries_;  // By identity and Seq, and only the last of each.
  std::vector<bool> claimed_;
  std::vector<std::size_t> passed_;  // At an identity's first entry: how many of its entries are spoken for.
  Identify identify_;
  bool ended_ = false;

  // After an edit we may have to look far ahead. The jobs themselves then wait on disk.
  std::deque<Identity> identities_ahead_;
  Spool jobs_ahead_{1 << 20};
  std::uint64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<JobList> match_with_log(std::unique_ptr<JobList> list, std::vector<Entry> entries,
                                        Identify identify) {
  return std::make_unique<LogMatcher>(std::move(list), std::move(entries), std::move(identify));
}

}  // namespace millrace::batch

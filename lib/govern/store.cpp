#include "govern/store.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "cli/terminal.hpp"
#include "govern/format.hpp"
#include "govern/store/kinds.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

class CopiedStore final : public Store {
 public:
  CopiedStore(std::unique_ptr<Store> shared, std::unique_ptr<Store> copy)
      : shared_(std::move(shared)), copy_(std::move(copy)) {}

  void update(std::span<const Key> keys, const Change& change) override {
    if (const auto outage = recent_outage()) {
      try {
        return update_copy(keys, change, *outage);
      } catch (const Outage&) {
        // The copy will not do for this change, and the server may be back, unless it has only just failed.
        if (std::chrono::steady_clock::now() < failed_at_.load() + 100ms) throw;
      }
    }
    const sys::Time began = std::chrono::steady_clock::now();
    try {
      update_shared(keys, change);
    } catch (const Outage& outage) {
      note_outage(outage.what(), began);
      update_copy(keys, change, outage.what());
    }
  }

  std::vector<std::string> list(Kind kind) override { return shared_->list(kind); }
  std::optional<Duration> lease_time() const override { return shared_->lease_time(); }

 private:
  void update_shared(std::span<const Key> keys, const Change& change) {
    std::vector<std::optional<Entry>> seen;
    shared_->update(keys, [&](Transaction& transaction) {
      change(transaction);
      seen = transaction.entries;
    });
    note_outage({}, {});
    try {
      copy_->update(keys, [&](Transaction& transaction) { transaction.entries = std::move(seen); });
    } catch (const StoreError& error) {
      // The change has been made, so it must not be reported as failed.
      if (!warned_.exchange(true))
        cli::say(fmt::format("cannot keep a local copy of the store: {}", error.what()));
    }
  }

  void update_copy(std::span<const Key> keys, const Change& change, const std::string& outage) {
    copy_->update(keys, [&](Transaction& transaction) {
      transaction.is_present = Transaction().is_present;  // Holders have leases, and announce nothing.
      transaction.outage = outage;
      change(transaction);
    });
  }

  // A server that hangs is left alone for longer, so that waiting for it takes a small part of our time.
  void note_outage(std::string outage, sys::Time began) {
    const std::lock_guard guard(mutex_);
    const sys::Time now = std::chrono::steady_clock::now();
    retry_at_ = outage.empty() ? now : now + std::max<Duration>(500ms, 4 * (now - began));
    if (!outage.empty()) failed_at_ = now;
    outage_ = std::move(outage);
  }

  std::optional<std::string> recent_outage() {
    const std::lock_guard guard(mutex_);
    return std::chrono::steady_clock::now() < retry_at_ ? std::optional(outage_) : std::nullopt;
  }

  const std::unique_ptr<Store> shared_;
  const std::unique_ptr<Store> copy_;
  std::atomic<bool> warned_ = false;
  std::atomic<sys::Time> failed_at_;
  std::mutex mutex_;
  std::string outage_;
  sys::Time retry_at_;
};

// Not $XDG_STATE_HOME: cron does not set it, and two stores would be two locks.
std::string state_directory() {
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') {
    const passwd* user = ::getpwuid(::getuid());
    if (user == nullptr) throw StoreError("this user has no home directory: set HOME");
    home = user->pw_dir;
  }
  return fmt::format("{}/.local/state/millrace", home);
}

}  // namespace

Instant wall_clock() { return std::chrono::system_clock::now().time_since_epoch(); }

std::unique_ptr<Store> with_local_copy(std::unique_ptr<Store> shared, std::unique_ptr<Store> copy) {
  return std::make_unique<CopiedStore>(std::move(shared), std::move(copy));
}

std::unique_ptr<Store> open_store() {
  const char* chosen = std::getenv("GOVERN_STORE");
  const std::string place = chosen == nullptr ? "" : chosen;
  if (place.empty()) return open_directory_store(state_directory() + "/govern");
  // A mistyped URL must not become a directory, which would be a private store that excludes no other host.
  if (place.find("://") == place.npos && !place.starts_with("redis:")) return open_directory_store(place);
  const RedisUrl url = parse_redis_url(place);
  const std::string copy = fmt::format("{}/govern-copies/{}", state_directory(), digest(url.describe()));
  return with_local_copy(open_redis_store(url), open_directory_store(copy));
}

}  // namespace millrace::govern

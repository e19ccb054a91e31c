// A shared store, and this host's copy of it for an outage.

#include <algorithm>
#include <atomic>
#include <mutex>

#include "cli/terminal.hpp"
#include "govern/store/kinds.hpp"
#include "sys/clock.hpp"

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
        if (sys::now() < failed_at_.load() + 100ms) throw;
      }
    }
    const sys::Time began = sys::now();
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
    const sys::Time now = sys::now();
    retry_at_ = outage.empty() ? now : now + std::max<Duration>(500ms, 4 * (now - began));
    if (!outage.empty()) failed_at_ = now;
    outage_ = std::move(outage);
  }

  std::optional<std::string> recent_outage() {
    const std::lock_guard guard(mutex_);
    return sys::now() < retry_at_ ? std::optional(outage_) : std::nullopt;
  }

  const std::unique_ptr<Store> shared_;
  const std::unique_ptr<Store> copy_;
  std::atomic<bool> warned_ = false;
  std::atomic<sys::Time> failed_at_;
  std::mutex mutex_;
  std::string outage_;
  sys::Time retry_at_;
};

}  // namespace

std::unique_ptr<Store> with_local_copy(std::unique_ptr<Store> shared, std::unique_ptr<Store> copy) {
  return std::make_unique<CopiedStore>(std::move(shared), std::move(copy));
}

}  // namespace millrace::govern

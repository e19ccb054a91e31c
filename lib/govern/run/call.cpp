// From the outside in: the switch, the period, the cache, the tries, and for each try a permit. If all that
// gives no good output, a stale one or the fallback stands in.

#include "govern/run/call.hpp"

#include <ctime>

#include "cli/terminal.hpp"
#include "govern/client/governor.hpp"
#include "govern/client/run_lock.hpp"
#include "govern/run/output_cache.hpp"
#include "govern/run/output_capture.hpp"
#include "govern/run/replayable_stdin.hpp"
#include "govern/run/signal_watcher.hpp"
#include "sys/backoff.hpp"
#include "sys/clock.hpp"
#include "sys/host.hpp"
#include "sys/text.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

constexpr Duration kGrace = 2s;
constexpr Duration kOutputPatience = 2s;
constexpr sys::Backoff kBetweenTries{250ms, 30s};
constexpr sys::Backoff kBetweenLookups{10ms, 200ms};

struct Result {
  sys::Termination ending{};
  std::string complaint{};  // Said only if nothing stands in.
  bool is_final = false;    // Nothing may follow it: no further try, stale output or fallback.
  std::optional<Capture> captured{};
  bool is_whole = true;  // Whether what was captured had ended.
  std::optional<std::string> cached{};

  bool succeeded() const { return ending.succeeded(); }
};

Result failure(int status, std::string complaint) {
  return {.ending = {.exit_code = status}, .complaint = std::move(complaint)};
}

Result interruption(const Signals& signals) {
  return {.ending = {.signal = signals.interruption()}, .is_final = true};
}

void mark_lease_lost(Result& result, const std::string& name) {
  result.ending = {.exit_code = kLeaseLost};
  result.complaint = fmt::format("lost the lease on {}: the store did not renew it", in_quotes(name));
  result.is_final = true;
}

std::string format_time(Instant time) {
  const std::time_t seconds = time / 1s;
  std::tm parts{};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%F at %R UTC", ::gmtime_r(&seconds, &parts))};
}

// Moves data and signals until the command ends. False if its time ran out first.
bool attend(sys::Supervisor& supervisor, Signals& signals, Input& input, std::optional<Capture>& capture,
            std::optional<Duration> timeout) {
  const sys::Time began = sys::now();
  while (supervisor.running()) {
    const Duration left = timeout ? std::max<Duration>(*timeout - (sys::now() - began), 0s) : 24h;
    const timespec patience{left / 1s, (left % 1s).count()};
    pollfd watched[] = {{supervisor.fd(), POLLIN, 0},
                        {signals.fd(), POLLIN, 0},
                        input.wanted(),
                        capture ? capture->wanted() : pollfd{-1, 0, 0}};
    if (::ppoll(watched, std::size(watched), &patience, nullptr) < 0 && errno != EINTR)
      sys::fail_errno("poll");
    if (watched[1].revents != 0) {
      const auto received = signals.next_to_pass_on();
      if (received && !received->from_keyboard) supervisor.signal(received->number);
    }
    if (watched[0].revents != 0) {
      supervisor.next_event();
    } else if (left == 0s) {
      return false;
    } else {
      if (watched[2].revents != 0) input.pump(watched[2].revents);
      if (watched[3].revents != 0) capture->pump();
    }
  }
  return true;
}

bool uses_cache(const Policy& policy) { return policy.cache || policy.position == Switch::cached; }

Input::Use input_use(const Call& call, const Policy& policy) {
  if (uses_cache(policy)) return Input::Use::cached;
  return call.fallback || policy.tries > 1 ? Input::Use::replayed : Input::Use::once;
}

class Caller {
 public:
  explicit Caller(const Call& call)
      : call_(call),
        governor_(call.name, call.flags),
        policy_(governor_.policy()),
        input_(input_use(call, policy_)) {
    if (uses_cache(policy_)) cache_.emplace(governor_.store(), governor_.name(), call.command, input_);
  }

  sys::Termination run() {
    Result result = obtain();
    if (!result.succeeded() && !result.is_final) {
      if (auto output = last_good_output()) {
        result = serve(std::move(*output));
      } else if (call_.fallback) {
        result = fall_back(result.ending);
      }
    }
    if (result.cached) sys::write_all(STDOUT_FILENO, *result.cached, "standard output");
    if (result.captured) result.captured->print();
    if (!result.complaint.empty()) cli::say(result.complaint);
    return result.ending;
  }

 private:
  Result refuse(std::string reason) {
    governor_.count({.refused = 1});
    return failure(kRefused, std::move(reason));
  }

  Result serve(CachedOutput output) {
    governor_.count({.cached = 1});
    return {.cached = std::move(output.bytes)};
  }

  Result obtain() {
    const std::string name = in_quotes(governor_.name());
    if (policy_.position == Switch::off) return refuse(name + " is switched off");
    if (policy_.position == Switch::cached) {
      auto output = cache_->find({.prolong = true});
      return output ? serve(std::move(*output))
                    : refuse(name + " is switched to cached output, and there is none");
    }
    Signals signals;
    try {
      return policy_.once ? obtain_once(signals) : obtain_by_cache(signals);
    } catch (const Outage& outage) {
      return failure(kUnreachable, outage.what());
    }
  }

  Result obtain_once(Signals& signals) {
    Claim period(governor_.store(), governor_.name(), *policy_.once);
    const Duration patience = policy_.wait.value_or(Duration::max());
    for (Claim::Answer answer; (answer = period.try_take(patience)) != Claim::Answer::taken;) {
      if (answer == Claim::Answer::not_needed) return {};
      if (answer == Claim::Answer::restarted)
        return refuse(describe_restart(governor_.name(), period.restart_wait()));
      if (answer == Claim::Answer::done_in_future) {
        return refuse(fmt::format(
            "{} last succeeded on {}, which is in the future: correct the clock, or if it was wrong then, "
            "run: govern reset {}",
            in_quotes(governor_.name()), format_time(period.done_at()), sys::shell_quote(governor_.name())));
      }
      if (signals.interrupted_within(200ms)) return interruption(signals);
    }
    period_ = &period.lease();
    Result result = obtain_by_cache(signals);
    if (!result.succeeded()) return result;
    try {
      if (!period.complete()) mark_lease_lost(result, governor_.name());
    } catch (const Outage& outage) {
      result.ending = {.exit_code = kUnreachable};
      result.complaint = outage.what();
      result.is_final = true;
    }
    return result;
  }

  // Of those who miss together, one runs the command and the others wait for its output.
  Result obtain_by_cache(Signals& signals) {
    if (!policy_.cache) return try_repeatedly(signals);
    const sys::Time began = sys::now();
    const Cancelled interrupted = [&] { return signals.interrupted_within(0s); };
    std::optional<Claim> filling;
    bool is_ours = false;
    for (std::uint64_t misses = 1;; ++misses) {
      // What was made while we waited is ours too, however short its life.
      const Duration fresh = std::max<Duration>(*policy_.cache, sys::now() - began);
      if (auto output = cache_->find({.younger_than = fresh, .cancelled = interrupted}))
        return serve(std::move(*output));
      if (is_ours) break;
      // Whoever had the claim may have filled the entry since we looked.
      is_ours = filling.emplace(governor_.store(), cache_->flight_key()).try_take() == Claim::Answer::taken;
      if (is_ours) continue;
      if (policy_.wait && sys::now() - began >= *policy_.wait) {
        return refuse(fmt::format("another call is filling the cache of {}", in_quotes(governor_.name())));
      }
      if (signals.interrupted_within(kBetweenLookups.pause(misses, sys::random_bits())))
        return interruption(signals);
    }
    const sys::Time started = sys::now();
    Result result = try_repeatedly(signals);
    if (result.succeeded() && signals.interruption() == 0) remember(result, sys::now() - started);
    return result;
  }

  void remember(Result& result, Duration took) {
    if (!result.is_whole) {
      result.complaint = "the output is not cached: a background process may still be writing it";
    } else if (result.captured->size() > kLargestCachedOutput) {
      result.complaint =
          fmt::format("the output is not cached: it exceeds {}", sys::format_size(kLargestCachedOutput));
    } else {
      try {
        cache_->add(result.captured->bytes(), *policy_.cache + policy_.stale, took);
      } catch (const StoreError& error) {
        result.complaint = fmt::format("the output is not cached: {}", error.what());
      }
    }
  }

  Result try_repeatedly(Signals& signals) {
    const std::uint64_t most = policy_.tries.value_or(1);
    Result result;
    for (std::uint64_t tries = 1;; ++tries) {
      Permit permit = governor_.acquire(
          [&] { return signals.interrupted_within(0s) || (period_ != nullptr && period_->lost()); });
      if (signals.interruption() != 0) return interruption(signals);
      if (!permit && permit.refusal().empty()) mark_lease_lost(result, governor_.name());
      if (!permit)
        return tries == 1 && !result.is_final ? failure(kRefused, permit.refusal()) : std::move(result);
      result = try_once(permit, signals, tries < most || policy_.cache || call_.fallback);
      if (result.succeeded() || result.is_final || result.ending.start_error != 0 || tries == most)
        return result;
      if (signals.interrupted_within(kBetweenTries.pause(tries, sys::random_bits())))
        return interruption(signals);
    }
  }

  Result try_once(Permit& permit, Signals& signals, bool captured) {
    sys::Command command{.argv = call_.command};
    sys::Supervisor supervisor(sys::Supervisor::Origin::forked);
    permit.bind(supervisor, command.environment);
    if (period_ != nullptr) period_->bind(supervisor);
    Result result = execute(supervisor, command, signals, captured, permit.policy().timeout);
    const bool period_lost = period_ != nullptr && period_->lost();
    const bool was_cut_short = result.is_final || period_lost || result.ending.supervisor_died;
    const Outcome outcome = result.succeeded() ? Outcome::succeeded
                            : was_cut_short    ? Outcome::abandoned
                                               : Outcome::failed;
    if (!permit.finish(outcome) || period_lost) mark_lease_lost(result, governor_.name());
    // Not before the slots are free: if we were killed in between, a daemon would keep the lock that it
    // inherited.
    supervisor.release_leftovers();
    if (result.captured) result.is_whole = result.captured->finish(result.succeeded() ? kOutputPatience : 0s);
    return result;
  }

  Result execute(sys::Supervisor& supervisor, sys::Command& command, Signals& signals, bool captured,
                 std::optional<Duration> timeout) {
    Result result;
    if (captured) command.output = result.captured.emplace().sink();
    command.input = input_.rewind();
    command.group = sys::Command::Group::callers;
    supervisor.start(command);
    input_.started();
    if (captured) result.captured->started();

    if (attend(supervisor, signals, input_, result.captured, timeout)) {
      result.ending = supervisor.wait();
    } else {
      result.ending = {.exit_code = kTimedOut};
      result.complaint =
          fmt::format("{} timed out after {}", command.argv.front(), sys::format_duration(*timeout));
    }
    if (result.ending.start_error != 0 || result.ending.supervisor_died)
      result.complaint = command.argv.front() + ' ' + result.ending.describe();
    // Only a command that ended by itself meant to leave something behind.
    if (supervisor.running() || result.ending.signal != 0 || signals.interruption() != 0)
      supervisor.end_tree(kGrace);
    input_.stopped();
    result.is_final = signals.interruption() != 0 || (!captured && result.ending.signal == SIGPIPE);
    return result;
  }

  std::optional<CachedOutput> last_good_output() {
    if (policy_.stale == 0s) return std::nullopt;
    return cache_->find({.younger_than = *policy_.cache + policy_.stale});
  }

  Result fall_back(const sys::Termination& cause) {
    sys::Command command{.argv = {"/bin/sh", "-c", *call_.fallback},
                         .environment = {fmt::format("GOVERN_STATUS={}", cause.shell_status())}};
    Signals signals;
    sys::Supervisor supervisor(sys::Supervisor::Origin::forked);
    Result result = execute(supervisor, command, signals, false, std::nullopt);
    supervisor.release_leftovers();
    return result;
  }

  const Call& call_;
  Governor governor_;
  const Policy policy_;  // As it was at the start. Each permit obeys the policy of its own time.
  Input input_;
  std::optional<Cache> cache_;
  const Lease* period_ = nullptr;  // Within obtain_once().
};

}  // namespace

sys::Termination run_call(const Call& call) { return Caller(call).run(); }

}  // namespace millrace::govern

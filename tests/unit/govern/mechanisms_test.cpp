#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <random>

#include "govern/limits/admission.hpp"
#include "govern/limits/name.hpp"
#include "govern/limits/once.hpp"
#include "govern/limits/service.hpp"
#include "sys/error.hpp"

using namespace millrace;
using namespace millrace::govern;
using namespace std::chrono_literals;

TEST_CASE("a rate is a count for each period") {
  CHECK(parse_rate("10/s") == Rate{10, 1s});
  CHECK(parse_rate("100/5m") == Rate{100, 5min});
  CHECK(parse_rate("1/500ms") == Rate{1, 500ms});
  CHECK(parse_rate("2 / Hour") == Rate{2, 1h});
  CHECK(parse_rate("3/60") == Rate{3, 1min});
  for (const char* bad :
       {"", "10", "10/", "/s", "0/s", "-1/s", "1.5/s", "1/0s", "1/s/s", "1/x", "1/30000d"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_rate(bad), sys::UsageError);
  }
}

TEST_CASE("a leaky bucket spaces permits evenly, and saves nothing up") {
  TokenBucket bucket;
  for (int n = 0; n < 5; ++n) CHECK(bucket.reserve({10, 1s}, 1, 1h) == n * 100ms);
  CHECK(bucket.reserve({10, 1s}, 1, 2h) == 0s);
  CHECK(bucket.reserve({10, 1s}, 1, 2h + 30ms) == 70ms);
}

TEST_CASE("a burst passes at once, and refills at the rate") {
  TokenBucket bucket;
  for (int n = 0; n < 3; ++n) CHECK(bucket.reserve({3, 1s}, 3, 1h) == 0s);
  CHECK(bucket.next_permit({3, 1s}, 3, 1h) == 1h + 333'333'334ns);
  for (int n = 0; n < 3; ++n) CHECK(bucket.reserve({3, 1s}, 3, 5h) == 0s);
  CHECK(bucket.reserve({3, 1s}, 3, 5h) > 0s);
}

TEST_CASE("a sliding window never lets more than its quota into any span, and stays small") {
  std::mt19937_64 random(1);
  for (const std::uint64_t count : {1U, 7U, 900U}) {
    const Rate quota{count, 1h};
    QuotaWindow window;
    std::vector<Instant> taken;
    for (Instant now = 1000h; taken.size() < 3000;
         now += Duration(random() % static_cast<std::uint64_t>(4 * quota.interval().count() / 3))) {
      const Instant at = window.next_permit(quota, std::nullopt, now);
      const Instant exact = taken.size() < count ? now : std::max(now, taken[taken.size() - count] + 1h);
      REQUIRE((at >= exact && at <= exact + 36s && window.uses.size() <= 101));
      window.take(quota, std::nullopt, now = at, at);
      taken.push_back(at);
    }
  }
}

TEST_CASE("a fixed window starts afresh at its boundary") {
  QuotaWindow window;
  window.take({2, 1h}, sys::TimeZone(), 5h + 58min, 5h + 58min);
  window.take({2, 1h}, sys::TimeZone(), 5h + 59min, 5h + 59min);
  CHECK(window.next_permit({2, 1h}, sys::TimeZone(), 5h + 59min) == 6h);
  CHECK(window.next_permit({2, 1h}, std::nullopt, 5h + 59min) == 6h + 58min);
}

TEST_CASE("a breaker counts calls, however far apart") {
  const struct {
    const char* rule;
    std::string_view calls;
    bool opens;
  } cases[] = {{"3", "--+--", false},     {"3", "+---", true},     {"1", "-", true},
               {"50%/4", "--+", false},   {"50%/4", "-+-+", true}, {"50%/4", "-+++-+++-", false},
               {"50%/4", "++++-+-", true}};
  for (const auto& [rule, calls, opens] : cases) {
    CAPTURE(calls);
    Breaker breaker;
    Instant now{};
    for (const char call : calls) breaker.record(parse_breaker(rule), call == '+', now += 24h);
    CHECK(breaker.is_open() == opens);
  }
}

namespace {

struct Hierarchy {
  Hierarchy(std::initializer_list<PolicyOptions> policies) {
    for (const PolicyOptions& words : policies) levels.push_back({"name", parse_policy(words), {}});
  }
  Decision ask(std::uint64_t id, Duration max_wait = Duration::max()) {
    return admit(levels, {.id = id, .max_wait = max_wait}, now);
  }
  bool end(std::uint64_t id, Outcome outcome = Outcome::succeeded) {
    return finish_call(levels, id, outcome, 1s, now);
  }

  std::vector<Level> levels;
  Instant now = 1000h;
};

}  // namespace

TEST_CASE("a refusal at one level charges no other") {
  Hierarchy name{{{"quota", "1/h"}}, {{"rate", "1/m"}, {"slots", "1"}}};
  CHECK(name.ask(1).action == Decision::Action::grant);
  name.end(1);
  name.now += 30min;
  CHECK(name.ask(2, 29min).action == Decision::Action::refuse);
  CHECK(name.ask(2, 31min).action == Decision::Action::wait);
  CHECK(name.levels[1].state.bucket.full_at == 1000h + 1min);
  CHECK(name.levels[1].state.holders.empty());
}

TEST_CASE("a waiter sleeps, but looks at the policy several times a second") {
  Hierarchy name{{{"rate", "1/h"}}};
  name.ask(1);
  CHECK(name.ask(2).pause == 200ms);
  name.now += 30min;
  name.levels[0].policy = parse_policy({{"rate", "10/s"}});
  const Decision shorter = name.ask(2);
  CHECK(shorter.action == Decision::Action::wait);
  name.now += shorter.pause;
  const Decision booked = name.ask(2);
  CHECK(booked.action == Decision::Action::grant);
  CHECK(name.now + booked.pause == 1000h + 30min + 50ms);  // It owed half a permit.
}

TEST_CASE("a newcomer does not overtake a waiter, and fences rise whatever the clock does") {
  Hierarchy name{{{"slots", "1"}}};
  const std::uint64_t first = name.ask(1).fence;
  CHECK(name.ask(2).action == Decision::Action::wait);
  CHECK(name.end(1));
  name.now -= 1h;
  CHECK(name.ask(3).action == Decision::Action::wait);
  CHECK(name.ask(2).fence > first);
  CHECK(!name.end(1));
}

TEST_CASE("a call whose grant was written, but never reached it, does not wait for itself") {
  Hierarchy lock{{{"slots", "1"}}};
  const std::uint64_t lost_fence = lock.ask(1).fence;
  CHECK(lock.ask(1).fence > lost_fence);
  CHECK(lock.levels[0].state.holders.size() == 1);
}

TEST_CASE("a call that waits for a rate or for its parent's slots is listed, and blocks nobody") {
  for (const PolicyOptions& parent : {PolicyOptions{{"rate", "1/h"}}, PolicyOptions{{"slots", "1"}}}) {
    Hierarchy names{parent, {}};
    const LimitState& own = names.levels[1].state;
    names.ask(1);
    admit(names.levels, {.id = 2, .waited = 1s, .caller = {"here", 7}}, names.now);
    REQUIRE(own.holders.size() == 1);
    CHECK((own.holders[0].is_waiting() && own.holders[0].caller.pid == 7 &&
           own.holders[0].since == names.now - 1s));
    names.end(1);
    names.now += 1h;
    CHECK(names.ask(2).action == Decision::Action::grant);
    CHECK(own.holders.empty());
  }
}

TEST_CASE("a child keeps the lock that it re-entered, and takes a slot of its own in a pool") {
  const std::uint64_t parent[] = {1};
  Hierarchy lock{{{"slots", "1"}}};
  const std::uint64_t fence = lock.ask(1).fence;
  CHECK(admit(lock.levels, {.id = 2, .ancestors = parent}, lock.now).fence == fence);
  lock.end(1);
  CHECK(lock.ask(3, 0s).action == Decision::Action::refuse);

  Hierarchy pool{{{"slots", "2"}}};
  pool.ask(1);
  admit(pool.levels, {.id = 2, .ancestors = parent}, pool.now);
  CHECK(pool.ask(3, 0s).action == Decision::Action::refuse);
}

TEST_CASE("a lock is re-entered even if the pool above it is full") {
  const std::uint64_t parent[] = {1};
  Hierarchy name{{{"slots", "2"}}, {{"slots", "1"}}};
  const std::uint64_t fence = name.ask(1).fence;
  admit(std::span(name.levels).first(1), {.id = 2}, name.now);
  CHECK(admit(name.levels, {.id = 3, .ancestors = parent}, name.now).fence == fence);
  CHECK(name.levels[0].state.slots_in_use() == 2);
}

TEST_CASE("a waiter polls quickly only if a call on another host, which cannot wake it, is ahead") {
  Hierarchy name{{{"slots", "1"}}};
  const auto pause_of = [&](std::uint64_t id, const char* host) {
    return admit(name.levels, {.id = id, .caller = {host, id}}, name.now).pause;
  };
  pause_of(1, "here");
  CHECK(pause_of(2, "here") == 50ms);
  CHECK(pause_of(3, "there") == 8ms);
  CHECK(pause_of(4, "here") == 12ms);
  CHECK(pause_of(2, "here") == 50ms);
}

TEST_CASE("as many waiters are next in line as there are free slots") {
  Hierarchy name{{{"slots", "2"}}};
  for (std::uint64_t id = 1; id <= 5; ++id) name.ask(id);
  CHECK(waiters_to_wake(name.levels).empty());
  name.end(1);
  name.end(2);
  CHECK(waiters_to_wake(name.levels) == std::vector<std::uint64_t>{3, 4});
}

namespace {

// The permits that two callers get in ten seconds, if each asks again as soon as it has used one. They share
// the first level, and each has the second to itself.
std::array<int, 2> compete(const PolicyOptions& shared, const PolicyOptions& first,
                           const PolicyOptions& second) {
  struct Caller {
    Hierarchy name;
    Instant since = name.now;
    int permits = 0;
  } callers[] = {{{shared, first}}, {{shared, second}}};
  LimitState common;
  for (const Instant end = callers[0].since + 10s;;) {
    auto& [name, since, permits] = callers[callers[1].name.now < callers[0].name.now ? 1 : 0];
    if (name.now >= end) return {callers[0].permits, callers[1].permits};
    name.levels[0].state = common;
    const Decision decision = admit(name.levels, {.waited = name.now - since}, name.now);
    common = name.levels[0].state;
    name.now += decision.pause + 50us;
    if (decision.action != Decision::Action::grant) continue;
    ++permits;
    since = name.now;
  }
}

}  // namespace

TEST_CASE("a busy caller does not starve another of their rate") {
  for (const int rate : {2, 30, 50, 70, 500}) {
    CAPTURE(rate);
    const auto [first, second] = compete({{"rate", std::to_string(rate) + "/s"}}, {}, {});
    CHECK(std::min(first, second) >= 3 * rate);
    CHECK(std::abs(first + second - 10 * rate) <= 3);
  }
}

TEST_CASE("a slow name leaves the rest of its parent's rate to its sibling") {
  const auto [slow, fast] = compete({{"rate", "500/s"}}, {{"rate", "40/s"}}, {});
  CHECK(slow >= 350);
  CHECK(fast >= 4000);
}

TEST_CASE("only a probe closes a breaker") {
  Hierarchy name{{{"breaker", "1"}, {"cool", "1m"}}};
  name.ask(1);
  name.ask(2);
  name.end(1, Outcome::failed);
  name.end(2);
  for (const Outcome probe : {Outcome::failed, Outcome::succeeded}) {
    name.now += 59s;
    CHECK(name.ask(3).action == Decision::Action::refuse);
    name.now += 1s;
    CHECK(name.ask(3).action == Decision::Action::grant);
    name.end(3, Outcome::abandoned);
    CHECK(name.ask(4).action == Decision::Action::grant);
    CHECK(name.ask(5).action == Decision::Action::refuse);
    name.end(4, probe);
  }
  CHECK(!name.levels[0].state.breaker.is_open());
}

TEST_CASE("a stream of items gets its rate, and nothing while it is switched off") {
  Hierarchy name{{{"rate", "30000/s"}}, {}};
  std::uint64_t items = 0;
  for (const Instant end = name.now + 10s; name.now < end;) {
    const Allowance allowance = allow_items(name.levels, 0s, name.now);
    items += allowance.items;
    name.now += allowance.pause + 1ms;
  }
  CHECK((items > 298'000 && items < 302'000));
  name.levels[1].policy.switch_state = Switch::off;
  CHECK(allow_items(name.levels, 0s, name.now + 1h).items == 0);
}

TEST_CASE("a cron that is a little early starts the period that it means") {
  constexpr Instant kMidnight = 24h * 20'000;
  LimitState state;
  state.done_at = kMidnight - 24h + 1s;
  CHECK(!is_period_free(state, 24h, {}, kMidnight - 1min));
  CHECK(is_period_free(state, 24h, {}, kMidnight - 2s));
  state.done_at = kMidnight - 2s;
  CHECK(!is_period_free(state, 24h, {}, kMidnight + 3s));
  CHECK(is_period_free(state, 24h, {}, kMidnight + 24h));
}

TEST_CASE("an ejected member is a last resort until its time is up") {
  Service service{{{1, "near", "east"}, {2, "far", "west"}}};
  CHECK(service.pick("east", 1h) == "near");
  service.record("near", false, 1h);
  CHECK(service.pick("east", 1h + 29s) == "far");
  service.record("far", false, 1h + 29s);
  CHECK(service.pick("west", 1h + 29s) == "far");
  CHECK(service.pick("west", 1h + 30s) == "near");
}

TEST_CASE("stored options beat flags, and what shapes a call is inherited") {
  const StoredPolicy stored[] = {{{{"timeout", "1s"}, {"retries", "2"}, {"slots", "4"}}, Switch::cached},
                                 {{{"timeout", "1h"}, {"rate", "1/s"}}, Switch::on}};
  const auto policies =
      resolve(stored, {{"rate", "9/s"}, {"burst", "9"}, {"retries", "9"}, {"quota", "9/h"}});
  const Policy& call = policies.back();
  CHECK(policies.front().slots == 4);
  CHECK(!call.slots);
  CHECK((call.rate == Rate{1, 1s} && call.burst == 1 && call.quota == Rate{9, 1h}));
  CHECK((call.timeout == 1s && call.tries == 2 && call.switch_state == Switch::cached));
  CHECK(hierarchy_of("/a//b/c/") == std::vector<std::string>{"/a", "/a//b", "/a//b/c"});
}

#include "govern/limits/breaker.hpp"

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::govern {

BreakerRule parse_breaker(std::string_view text) {
  constexpr std::size_t kMostCalls = 1000;
  const std::size_t mark = text.find("%/");
  const bool in_a_row = mark == std::string_view::npos;
  const std::size_t calls = sys::to_number<std::size_t>(in_a_row ? text : text.substr(mark + 2)).value_or(0);
  const std::size_t percent = in_a_row ? 100 : sys::to_number<std::size_t>(text.substr(0, mark)).value_or(0);
  if (calls < 1 || calls > kMostCalls || percent < 1 || percent > 100) {
    sys::fail_usage(
        "'{}' is neither failures in a row, such as 5, nor a share such as 50%/20, of 1 to {} calls", text,
        kMostCalls);
  }
  return {calls, percent};
}

void Breaker::record(BreakerRule rule, bool succeeded, Instant now) {
  if (is_open()) return;  // The call began before it opened, and says nothing about a recovery.
  outcomes += succeeded ? '+' : '-';
  if (outcomes.size() < rule.calls) return;
  outcomes.erase(0, outcomes.size() - rule.calls);
  const auto failures = static_cast<std::size_t>(std::ranges::count(outcomes, '-'));
  if (failures * 100 >= rule.percent * rule.calls) *this = {.outcomes = {}, .opened_at = now};
}

void Breaker::record_probe(bool succeeded, Instant now) { opened_at = succeeded ? Instant{} : now; }

}  // namespace millrace::govern

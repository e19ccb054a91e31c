#include "batch/halt.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::batch {
namespace {

constexpr std::uint64_t kMoreThanAHundred = 101;

constexpr std::pair<std::string_view, std::string_view> kShortForms[] = {
    {"1", "soon,fail=1"}, {"2", "now,fail=1"}, {"-1", "soon,success=1"}, {"-2", "now,success=1"}};

bool set_amount(HaltRule& rule, std::string_view amount) {
  if (amount.ends_with('%')) {
    rule.percent = sys::to_number<double>(amount.substr(0, amount.size() - 1)).value_or(0);
    return rule.percent > 0 && rule.percent <= 100;
  }
  rule.count = sys::to_number<std::uint64_t>(amount).value_or(0);
  return rule.count > 0;
}

bool set_condition(HaltRule& rule, std::string_view condition) {
  const auto parts = sys::split(condition, '=');
  if (parts[0] == "success") rule.counts = HaltRule::Counted::successes;
  if (parts[0] == "done") rule.counts = HaltRule::Counted::all;
  const bool known = parts[0] == "fail" || rule.counts != HaltRule::Counted::failures;
  return known && parts.size() == 2 && set_amount(rule, parts[1]);
}

}  // namespace

HaltRule HaltRule::parse(std::string_view text) {
  if (text == "never" || text == "0") return {};
  for (const auto& [form, meaning] : kShortForms) {
    if (text == form) return parse(meaning);
  }
  const auto parts = sys::split(text, ',');
  HaltRule rule{.when = parts[0] == "now" ? When::now : When::soon};
  if (parts.size() == 1 && text.ends_with('%') && set_amount(rule, text)) return rule;
  if (parts.size() == 2 && (parts[0] == "now" || parts[0] == "soon") && set_condition(rule, parts[1])) {
    return rule;
  }
  sys::fail_usage(
      "'{}' is not never, or now or soon followed by a condition such as ,fail=1 ,success=3 "
      "or ,done=20%",
      text);
}

HaltMonitor::HaltMonitor(HaltRule rule, std::uint64_t total) : rule_(rule), total_(total) {
  if (rule_.percent == 0) return;
  const auto share = static_cast<std::uint64_t>(std::ceil(static_cast<double>(total) * rule_.percent / 100));
  rule_.count = std::max<std::uint64_t>(share, 1);
}

bool HaltMonitor::add(const Outcome& outcome) {
  ++done_;
  if (!outcome.succeeded()) ++failed_;
  if (halted_with_ || rule_.when == HaltRule::When::never) return false;

  const bool wants_success = rule_.counts == HaltRule::Counted::successes;
  const bool wants_failure = rule_.counts == HaltRule::Counted::failures;
  if ((wants_success ? done_ - failed_ : wants_failure ? failed_ : done_) < rule_.count) return false;
  const bool one_job_decides = rule_.count == 1 && rule_.percent == 0;
  halted_with_ = wants_success ? 0 : one_job_decides ? outcome.shell_status() : status_by_failures(failed_);
  return true;
}

int HaltMonitor::status_by_failures(std::uint64_t failures) const {
  if (rule_.percent > 0 && total_ > 0) failures = (100 * failures + total_ - 1) / total_;
  return static_cast<int>(std::min(failures, kMoreThanAHundred));
}

int HaltMonitor::exit_status(std::uint64_t earlier_failures) const {
  if (halted_with_.value_or(0) != 0) return *halted_with_;
  return status_by_failures((halted_with_ ? 0 : failed_) + earlier_failures);
}

}  // namespace millrace::batch

// The verbs that print a table: members and stat.

#include <algorithm>

#include "govern/client/admin.hpp"
#include "govern/limits/name.hpp"
#include "sys/text/json_writer.hpp"
#include "verbs.hpp"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using namespace govern;

// Keeps a name with a tab or a newline in its column.
std::string printable(const std::string& text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte < ' '; }) ? in_quotes(text) : text;
}

std::string as_json(const NameStatistics& one) {
  const auto& [passed, refused, failed, cached, microseconds] = one.counters;
  sys::JsonWriter json(sys::JsonWriter::InvalidText::replace);
  json.begin_object().field("name", one.name).field("passed", passed).field("refused", refused);
  json.field("failed", failed).field("cached", cached);
  json.key("seconds").raw(fmt::format("{}.{:06}", microseconds / 1'000'000, microseconds % 1'000'000));
  json.field("slots", one.slots).field("breaker", one.breaker_open ? "open" : "closed");
  json.field("switch", name_of(one.policy.switch_state)).field("policy", describe(one.policy.options));
  return json.end_object().text() + '\n';
}

constexpr std::string_view kStatColumns = "{:>9} {:>8} {:>8} {:>8} {:>8} {:>6} {:<7} {}\n";

std::string as_row(const NameStatistics& one) {
  const auto& [passed, refused, failed, cached, microseconds] = one.counters;
  const bool shows_breaker = one.breaker_open && one.policy.switch_state == Switch::on;
  return fmt::format(kStatColumns, passed, refused, failed, cached, sys::format_duration(microseconds * 1us),
                     one.slots, shows_breaker ? "open" : name_of(one.policy.switch_state),
                     printable(one.name));
}

}  // namespace

int members_verb(Arguments& arguments) {
  const std::string service = arguments.parse(1, 1).front();
  std::string lines;
  for (const Member& member : read_members(*open_store(), service)) {
    lines += printable(member.address) + (member.zone.empty() ? "" : '\t' + printable(member.zone)) + '\n';
  }
  print(lines);
  return 0;
}

int stat_verb(Arguments& arguments) {
  bool json = false;
  arguments.options.flag("--json", "Print one JSON object for each name", json);
  const auto operands = arguments.parse(0, 1);
  const auto all = read_statistics(*open_store(), operands.empty() ? "" : operands.front());
  std::string lines;
  if (!json)
    lines =
        fmt::format(kStatColumns, "PASSED", "REFUSED", "FAILED", "CACHED", "TIME", "SLOTS", "STATE", "NAME");
  for (const NameStatistics& one : all) lines += json ? as_json(one) : as_row(one);
  print(lines);
  return 0;
}

}  // namespace millrace

#include <algorithm>

#include "cli/program.hpp"
#include "cli/terminal.hpp"
#include "govern/client/governor.hpp"
#include "verbs.hpp"

namespace millrace {
namespace {

constexpr Verb kVerbs[] = {
    {"Running commands", "run", "NAME [--] COMMAND...",
     "Run a command under the limits that all calls of NAME share",
     "Run one backup at a time. A second call waits for the first",
     "govern run backup --slots 1 -- ./backup.sh", run_verb},
    {"Running commands", "policy", "NAME", "Store options for every call of NAME, or print them",
     "Limit every call of api to ten a second", "govern policy api --rate 10/s", policy_verb},
    {"Switches", "off", "NAME", "Refuse every call", "Stop all calls of api", "govern off api", switch_verb},
    {"Switches", "cached", "NAME", "Run nothing, and print each call's last cached output",
     "Answer the calls of api from the cache", "govern cached api", switch_verb},
    {"Switches", "on", "NAME", "Undo off or cached", "Let the calls of api run again", "govern on api",
     switch_verb},
    {"Status", "show", "NAME", "Print who holds NAME, who waits, and how its last run ended",
     "See whether a backup is running", "govern show backup", show_verb},
    {"Status", "stat", "[PREFIX]", "Print how many calls have passed, been refused and failed",
     "Print the counts of all names for Prometheus", "govern stat --prometheus", stat_verb},
    {"Status", "reset", "NAME", "Forget the breaker, counts, quota, cache and --once period of NAME",
     "Let a backup under --once run again today", "govern reset backup", reset_verb},
    {"Shared settings", "set", "KEY VALUE", "Store a setting", "Store a value for other scripts to read",
     "govern set mode fast", set_verb},
    {"Shared settings", "get", "KEY", "Print a setting", "Read a value", "govern get mode", get_verb},
    {"Shared settings", "watch", "KEY", "Wait until a setting changes, and print it",
     "Print the value once it is no longer at version 0, which means not set", "govern watch mode --since 0",
     watch_verb},
    {"Shared settings", "unset", "KEY", "Remove a setting", "Remove a value", "govern unset mode", set_verb},
    {"Services", "join", "SERVICE ADDR", "List ADDR as a member of SERVICE for as long as this process runs",
     "Offer a server for as long as its check succeeds", "govern join web web1:80 --check ./healthy.sh &",
     join_verb},
    {"Services", "members", "SERVICE", "Print the healthy members of a service",
     "List the servers that have joined", "govern members web", members_verb},
};

[[noreturn]] void print_help_or_fail(int argc, const char* const* argv) {
  cli::Options options(
      "Put locks, rate limits, retries and caches around commands in shell scripts and cron. Each verb has "
      "its own --help.",
      "VERB [OPTION...] ...");
  for (const Verb& verb : kVerbs) {
    options.group(std::string(verb.group));
    options.describe(fmt::format("{} {}", verb.name, verb.operands), std::string(verb.summary));
  }
  options.example("Run one backup at a time", "govern run backup --slots 1 -- ./backup.sh");
  options.example("Succeed once a day, however often cron calls this",
                  "govern run nightly --once 1d -- ./backup.sh");
  options.example("Call an API ten times a second at most, and not at all while it fails",
                  "govern run api --rate 10/s --breaker 5 -- curl -fs \"$URL\"");
  const auto operands = options.parse(argc, argv, cli::Options::Placement::before_operands);
  if (operands.empty()) sys::fail_usage("a verb is needed, such as run");
  sys::fail_usage("unknown verb {}", govern::in_quotes(operands.front()));
}

int dispatch(int argc, const char* const* argv) {
  const Verb* verb = std::ranges::find(kVerbs, std::string_view(argc > 1 ? argv[1] : ""), &Verb::name);
  if (verb == std::end(kVerbs)) print_help_or_fail(argc, argv);
  Arguments arguments(*verb, {argv + 1, argv + argc});
  try {
    return verb->handler(arguments);
  } catch (const govern::StoreError& error) {
    cli::say(error.what());
    return govern::kUnreachable;
  }
}

}  // namespace

Arguments::Arguments(const Verb& chosen, std::span<const char* const> rest)
    : verb(chosen),
      words(rest),
      options(std::string(verb.summary), fmt::format("{} [OPTION...] {}", verb.name, verb.operands)) {
  options.example(std::string(verb.example_purpose), std::string(verb.example));
}

std::vector<std::string> Arguments::parse(std::size_t min_operands, std::size_t max_operands) {
  auto operands = options.parse(static_cast<int>(words.size()), words.data());
  if (operands.size() < min_operands || operands.size() > max_operands) fail_operands();
  return operands;
}

void Arguments::fail_operands() const {
  sys::fail_usage("the form is: govern {} {}", verb.name, verb.operands);
}

}  // namespace millrace

int main(int argc, char** argv) {
  return millrace::cli::run_program("govern", [&] { return millrace::dispatch(argc, argv); });
}

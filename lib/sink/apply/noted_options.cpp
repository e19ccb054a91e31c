#include "sink/apply/noted_options.hpp"

#include <algorithm>
#include <utility>

#include "sys/error.hpp"

namespace millrace::sink {
namespace {

// In the order of TargetKind.
constexpr std::string_view kSchemes[] = {"mysql://", "postgres://", "sqlite:", "kafka://", "archive:"};

// The options that only some kinds of target have a use for.
constexpr std::pair<std::string_view, std::string_view> kUses[] = {
    // One connection keeps within any number of jobs, and its order satisfies every level.
    {"--jobs", "mysql://, postgres:// or sqlite:"},
    {"--order", "mysql://, postgres://, sqlite: or kafka://"},
    {"--dry-run", "mysql://"},
    {"--verify", "mysql://"},
    {"--rename", "mysql://, postgres:// or sqlite:"},
    {"--source-zone", "mysql://, postgres:// or sqlite:"},
    {"--dead-letter", "mysql://, postgres://, sqlite: or kafka://"},
    {"--retry-for", "mysql://, postgres://, sqlite: or kafka://"},
    {"--map", "postgres:// or sqlite:"},
    {"--topic", "kafka://"},
    {"--ddl-topic", "kafka://"},
    {"--position-topic", "kafka://"},
    {"--format", "kafka://"},
    {"--changes-only", "kafka://"},
    {"--segment-size", "archive:"},
    {"--segment-age", "archive:"},
};

constexpr std::string_view kVerifying[] = {"--verify", "--task", "--skip-column", "--retry-for"};

}  // namespace

void NotedOptions::flag(const std::string& names, const std::string& help, bool& into) {
  Options::flag(names, help, [this, names, &into] {
    note(names);
    into = true;
  });
}

void NotedOptions::value(const std::string& names, const std::string& kind, const std::string& help,
                         Handler handle) {
  Options::value(names, kind, help, [this, names, handle = std::move(handle)](const std::string& text) {
    note(names);
    handle(text);
  });
}

void NotedOptions::value(const std::string& names, const std::string& kind, const std::string& help,
                         std::string& into) {
  value(names, kind, help, [&into](const std::string& text) { into = text; });
}

bool NotedOptions::has(std::string_view name) const { return std::ranges::count(given_, name) > 0; }

void NotedOptions::require_effect(TargetKind target) const {
  const std::string_view scheme = kSchemes[static_cast<std::size_t>(target)];
  for (const auto& [name, schemes] : kUses) {
    if (has(name) && schemes.find(scheme) == std::string_view::npos)
      sys::fail_usage("{} is for a target that starts with {}", name, schemes);
  }
  if (has("--skip-column") && !has("--verify")) sys::fail_usage("--skip-column is for --verify");
  for (const std::string& name : given_) {
    if (has("--verify") && std::ranges::count(kVerifying, name) == 0)
      sys::fail_usage("{} has no effect beside --verify", name);
  }
}

}  // namespace millrace::sink

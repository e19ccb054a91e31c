#include "mapreduce/coordinator/settings.hpp"

#include <fmt/core.h>

#include <concepts>
#include <optional>
#include <stdexcept>

namespace millrace::mapreduce {
namespace {

// The switches have no default, so that the compiler asks for the name of a new enumerator.
std::string spell(Mapper mapper) {
  switch (mapper) {
    case Mapper::lines:
      return "lines";
    case Mapper::words:
      return "words";
    case Mapper::columns:
      return "columns";
    case Mapper::command:
      return "command";
    case Mapper::plugin:
      return "plugin";
  }
  throw std::logic_error("a mapper has no name");
}

std::string spell(Reducer reducer) {
  switch (reducer) {
    case Reducer::none:
      return "none";
    case Reducer::identity:
      return "identity";
    case Reducer::aggregate:
      return "aggregate";
    case Reducer::index:
      return "index";
    case Reducer::command:
      return "command";
    case Reducer::plugin:
      return "plugin";
  }
  throw std::logic_error("a reducer has no name");
}

std::string spell(Operation operation) {
  switch (operation) {
    case Operation::count:
      return "count";
    case Operation::sum:
      return "sum";
    case Operation::min:
      return "min";
    case Operation::max:
      return "max";
    case Operation::mean:
      return "mean";
  }
  throw std::logic_error("an operation has no name");
}

std::string spell(const std::string& text) { return text; }
std::string spell(std::integral auto value) { return fmt::format("{}", value); }
std::string spell(const Aggregate& aggregate) { return spell(aggregate.operation) + ":" + aggregate.column; }

template <typename T>
std::string spell(const std::optional<T>& item) {
  return item ? "=" + spell(*item) : "";
}

// Each item follows its length, since it may hold any separator.
template <typename T>
std::string spell(const std::vector<T>& items) {
  std::string list;
  for (const T& item : items) list += fmt::format("{}:{}", spell(item).size(), spell(item));
  return list;
}

}  // namespace

std::map<std::string, std::string> settings_of(Job job) {
  std::map<std::string, std::string> settings;
  job.settings([&](const char* name, const auto& value) { settings[name] = spell(value); });
  Job().settings([&](const char* name, const auto& value) {
    if (settings[name] == spell(value)) settings.erase(name);
  });
  return settings;
}

}  // namespace millrace::mapreduce

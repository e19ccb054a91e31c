#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.hpp"

namespace millrace::sink {

enum class TargetKind : std::uint8_t { mysql, postgres, sqlite, kafka, archive };

// row-sink's command line. It notes which options are given, to refuse those that would have no effect.
class NotedOptions : public cli::Options {
 public:
  using cli::Options::Options;

  void flag(const std::string& names, const std::string& help, bool& into);
  void value(const std::string& names, const std::string& kind, const std::string& help, Handler handle);
  void value(const std::string& names, const std::string& kind, const std::string& help, std::string& into);

  // By its long name.
  bool has(std::string_view name) const;

  // Throws a UsageError.
  void require_effect(TargetKind target) const;

 private:
  void note(const std::string& names) { given_.push_back(names.substr(names.rfind(',') + 1)); }

  std::vector<std::string> given_;
};

}  // namespace millrace::sink

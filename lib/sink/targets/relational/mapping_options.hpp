#pragma once

#include <cstdint>
#include <string>

#include "sink/targets/target_kind.hpp"

namespace millrace::sink::rel {

inline constexpr TargetOptionSpec kMapOption{"--map", "WHAT=HOW",
                                             "maps what it cannot hold, as in zero-date=null"};

// What --map, --source-zone and --rename say. By default, all that a target cannot hold stops the run.
struct MappingOptions {
  enum class Choice : std::uint8_t { stop, null, infinity, drop, replace, hex, label, hash, none };

  Choice zero_date = Choice::stop;
  Choice nul = Choice::stop;
  Choice bad_text = Choice::stop;
  Choice odd_enum = Choice::stop;
  Choice name = Choice::stop;
  Choice unknown_keys = Choice::stop;
  std::string source_zone;  // What the source's time zone SYSTEM stands for.
  Renames renames;          // Rows and DDL come renamed, but not the definitions in `table` records.

  // Takes a rule such as zero-date=null. Throws a UsageError.
  void add(const std::string& rule);

  // For a target that holds any value. Throws a UsageError if a rule maps one.
  void refuse_rules_for_values() const;

  // The rules for one of the members, as in "--map nul=drop or nul=replace".
  static std::string offer(Choice MappingOptions::* what);
};

}  // namespace millrace::sink::rel

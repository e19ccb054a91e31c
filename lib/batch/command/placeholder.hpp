#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::batch {

using Arguments = std::span<const std::string>;

// {} and its kin.
struct Placeholder {
  enum class Kind { arguments, seq, slot, unknown_name };
  enum class Part { whole, without_extension, file_name, directory, stem };

  Kind kind = Kind::arguments;
  Part part = Part::whole;
  int position = 0;  // From 1, or from -1 backwards. 0 is every argument.
  std::string spelling{};

  bool takes_all() const { return kind == Kind::arguments && position == 0; }

  // None if it names a position that the job lacks.
  std::vector<std::string> values(Arguments arguments, std::uint64_t seq, unsigned slot) const;
};

// Text as literals and placeholders in turn, with a literal (perhaps empty) at both ends.
struct PlaceholderText {
  std::vector<std::string> literals{""};
  std::vector<Placeholder> placeholders;

  // With `column_names`, any other {word} is an unknown_name.
  static PlaceholderText parse(std::string_view text, Arguments column_names);
};

}  // namespace millrace::batch

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::batch {

using Arguments = std::span<const std::string>;

// A replacement string in a template, such as {}, {2}, {/.}, {#} or {%}.
struct Placeholder {
  enum class Kind { arguments, seq, slot, unknown_name };
  enum class Part { whole, without_extension, file_name, directory, stem };

  Kind kind = Kind::arguments;
  Part part = Part::whole;
  int position = 0;  // The argument's position, from 1, or from -1 for the last. 0 means all arguments.
  std::string spelling{};

  bool takes_all() const { return kind == Kind::arguments && position == 0; }

  // The values that replace it for one job. There are none if the job has no argument at that position.
  std::vector<std::string> values(Arguments arguments, std::uint64_t seq, unsigned slot) const;
};

// A template or a path, split into alternating literals and placeholders. It starts and ends with a literal,
// which may be empty.
struct PlaceholderText {
  std::vector<std::string> literals{""};
  std::vector<Placeholder> placeholders;

  // With `column_names`, any other {word} is an unknown_name.
  static PlaceholderText parse(std::string_view text, Arguments column_names);
};

}  // namespace millrace::batch

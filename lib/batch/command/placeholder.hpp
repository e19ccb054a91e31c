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
  // What replaces the placeholder: arguments, the job's number ({#}) or its slot ({%}). `unknown_name` is a
  // {word} that names no column.
  enum class Kind { arguments, seq, slot, unknown_name };
  // Which part of a path is inserted. In order: {}, {.}, {/}, {//} and {/.}.
  enum class Part { whole, without_extension, file_name, directory, stem };

  Kind kind = Kind::arguments;
  Part part = Part::whole;
  int position = 0;  // The argument's position, from 1, or from -1 for the last. 0 means all arguments.
  // As typed, with the braces.
  std::string spelling{};

  bool takes_all() const { return kind == Kind::arguments && position == 0; }

  // The values that replace it for one job. There are none if the job has no argument at that position.
  std::vector<std::string> values(Arguments arguments, std::uint64_t seq, unsigned slot) const;
};

// A command template or --results path, parsed so that each job's values can be filled in. Literals and
// placeholders alternate, starting and ending with a literal, which may be empty.
struct PlaceholderText {
  std::vector<std::string> literals{""};
  std::vector<Placeholder> placeholders;

  // With `column_names`, any other {word} is an unknown_name.
  static PlaceholderText parse(std::string_view text, Arguments column_names);
};

}  // namespace millrace::batch

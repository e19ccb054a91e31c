#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "changes/record.hpp"

namespace millrace::changes {

// Gives a table the name that it has from here on.
using Renamer = std::function<TableName(const TableName&)>;

// What a value of this type is, unless it is null or tagged.
Value::Kind plain_kind(Type type);

// Turns lines into records, and remembers the tables that they describe.
class RecordParser {
 public:
  // This many bytes must be readable past the end of every line.
  static constexpr std::size_t kPadding = 64;

  explicit RecordParser(Renamer rename);
  ~RecordParser();

  // Appends a record, which points into `line`, to the block under way. Throws a sys::Error that says what
  // is wrong with the line.
  void parse(std::string_view line);

  std::size_t weight() const;
  Block take_block();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::changes

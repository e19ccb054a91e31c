#include "changes/table.hpp"

namespace millrace::changes {
namespace {

std::string in_backticks(std::string_view name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + '`';
}

}  // namespace

std::string TableName::quoted() const {
  return table.empty() ? in_backticks(db) : in_backticks(db) + "." + in_backticks(table);
}

std::optional<Type> type_named(std::string_view name) {
  for (std::uint8_t number = 0; !type_name(Type{number}).empty(); ++number) {
    if (type_name(Type{number}) == name) return Type{number};
  }
  return std::nullopt;
}

}  // namespace millrace::changes

#include "changes/table.hpp"

#include <algorithm>
#include <array>

namespace millrace::changes {

constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"tinyint",   "smallint", "mediumint", "int",       "bigint", "bit",      "year",    "decimal", "float",
     "double",    "date",     "datetime",  "timestamp", "time",   "char",     "varchar", "text",    "binary",
     "varbinary", "blob",     "enum",      "set",       "json",   "geometry", "vector"});
static_assert(kTypeNames.size() == static_cast<std::size_t>(Type::vector) + 1);

std::string_view type_name(Type type) { return kTypeNames[static_cast<std::size_t>(type)]; }

std::optional<Type> type_named(std::string_view name) {
  const auto found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) return std::nullopt;
  return static_cast<Type>(found - kTypeNames.begin());
}

}  // namespace millrace::changes

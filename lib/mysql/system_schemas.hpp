#pragma once

#include <string_view>

#include "sys/text/text.hpp"

namespace millrace::mysql {

// Whether `db` belongs to the server or to Millrace. The tables of such a database are never replicated.
inline bool is_system_schema(std::string_view db) {
  return db == "mysql" || db == "sys" || db == "millrace" || db == "performance_schema" ||
         sys::equal_ignoring_case(db, "information_schema");
}

}  // namespace millrace::mysql

#pragma once

#include <string>

#include "changes/codec/json.hpp"
#include "changes/record.hpp"

// Reads and writes the records that describe the others: `start`, `table` and `ddl`.
namespace millrace::changes {

// Each throws a sys::Error that says what is wrong with the record.
Start parse_start(const Json& record);
DescribedTable parse_table(const Json& record);
Ddl parse_ddl(const Json& record);

// Each returns a record without its line end, and throws if some text in it is not UTF-8.
std::string start_line(const Start& start);
std::string table_line(const Table& table);
std::string ddl_line(const Ddl& ddl);

}  // namespace millrace::changes

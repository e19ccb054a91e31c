#pragma once

#include <span>
#include <string>
#include <vector>

#include "binlog/schema/schema_provider.hpp"
#include "ddl/catalog.hpp"

// How far the text of a statement in the log tells what the server did.
namespace millrace::binlog::schema {

// How the server read it.
ddl::Context context_of(const LoggedStatement& statement, ddl::Dialect server);

// Whether its strings reached the server's tables as we read them.
bool has_faithful_strings(const changes::Ddl& record);

// A server writes its own CREATE TABLE for CREATE ... SELECT, among others, and prints '?' there for a
// character of four bytes. This is the first column whose labels or default may have lost one, or nothing.
std::string misprinted_column(const LoggedStatement& statement, const ddl::Context& context,
                              const ddl::Encoding& database);

// Whether the statement, which made `table`, is the CREATE TABLE that a server logs for CREATE ... SELECT.
bool stands_for_query(const LoggedStatement& statement, const ddl::Context& context, const ddl::Table& table);

// Files do not tell whether their server ignores letter case. So a statement that changes a table or
// database that the catalog lacks may have meant one that it spells otherwise.
void doubt_other_spellings(ddl::Catalog& catalog, const ddl::Statement& statement);

// The tables of `catalog` that those of the statements that fit them would change.
std::vector<ddl::Name> outdated_tables(const ddl::Catalog& catalog,
                                       std::span<const LoggedStatement> statements,
                                       const ddl::Dialect& server);

// The statement with another text, which is in UTF-8 and for an empty sql_mode.
LoggedStatement restated(LoggedStatement statement, std::string db, std::string sql);

}  // namespace millrace::binlog::schema

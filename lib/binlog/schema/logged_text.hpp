#pragma once

#include <span>
#include <string>
#include <vector>

#include "binlog/schema/schema_provider.hpp"
#include "ddl/catalog.hpp"

// Helpers that judge how reliably the logged text of a statement shows what the server did.
namespace millrace::binlog::schema {

// Returns the default database and dialect under which the server parsed the statement.
ddl::SessionContext context_of(const LoggedStatement& statement, ddl::Dialect server);

// Whether the server stored the statement's strings as we read them, with no lossy conversion.
bool has_faithful_strings(const changes::Ddl& record);

// For CREATE TABLE ... SELECT and some other statements, a server logs a CREATE TABLE of its own, with '?'
// for any four-byte character. Returns the first column whose labels or default may be affected, or an empty
// string.
std::string misprinted_column(const LoggedStatement& statement, const ddl::SessionContext& context,
                              const ddl::Encoding& database);

// Whether the statement, which made `table`, is the CREATE TABLE that a server logs for CREATE ... SELECT.
bool stands_for_query(const LoggedStatement& statement, const ddl::SessionContext& context,
                      const ddl::Table& table);

// Files do not show whether their server ignores letter case. So if a statement changes a table or database
// that the catalog lacks, this marks as unknown the tables whose names differ only in case.
void doubt_other_spellings(ddl::Catalog& catalog, const ddl::Statement& statement);

// Returns the tables of `catalog` whose columns the statements would still change. Statements that do not
// apply to the catalog are ignored.
std::vector<ddl::Name> outdated_tables(const ddl::Catalog& catalog,
                                       std::span<const LoggedStatement> statements,
                                       const ddl::Dialect& server);

// Returns the statement with its text replaced by `sql`, which must be UTF-8 and valid under an empty
// sql_mode.
LoggedStatement restated(LoggedStatement statement, std::string db, std::string sql);

}  // namespace millrace::binlog::schema

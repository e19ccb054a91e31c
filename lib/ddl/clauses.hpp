#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "changes/schema_change.hpp"
#include "ddl/cursor.hpp"
#include "ddl/table.hpp"

// What a CREATE TABLE or an ALTER TABLE asks for, before it meets a table. Only lib/ddl uses this.
namespace millrace::ddl {

struct EncodingClause {
  Encoding named;  // A collation alone may leave the character set open, as uca1400_ai_ci does.
  bool database_default = false;  // CHARACTER SET DEFAULT.
  bool given = false;

  Encoding over(const Encoding& inherited) const;
};

struct ColumnClause {
  Column column;
  std::string replaces;  // The old name for CHANGE and MODIFY. Empty for a new column.
  bool conditional = false;
  bool first = false;
  std::string after;

  EncodingClause encoding;
  bool binary_collation = false;
  bool says_null = false;
  bool raw_labels = false;  // Some are X'..': bytes in the column's character set.
};

// An edit of one property of a column.
struct ColumnEdit {
  std::string column;
  bool conditional = false;
  std::optional<std::string> name;
  std::optional<Default> default_value;
  std::optional<bool> invisible;
};

struct KeyClause {
  Index index;
  std::optional<ForeignKey> foreign_key;  // `index` is then the one that it implies.
  bool conditional = false;
};

struct DropClause {
  enum class What { column, index, foreign_key, constraint };

  What what = What::column;
  std::string name;
  bool conditional = false;
};

struct Clauses {
  std::vector<ColumnClause> columns;
  std::vector<ColumnEdit> edits;
  std::vector<KeyClause> keys;
  std::vector<DropClause> drops;
  std::vector<std::pair<std::string, std::string>> index_renames;
  EncodingClause encoding;
  EncodingClause conversion;
  std::optional<std::string> engine;
  std::optional<Period> period;
  std::optional<bool> system_versioned;
  std::optional<bool> sequence;
  bool redefines = true;  // False for RENAME TO and DISABLE KEYS alone, which leave the definition be.
};

// Reads a whole CREATE TABLE, ALTER TABLE, CREATE INDEX or DROP INDEX. Throws at what it does not know.
Clauses read_clauses(Cursor& in, const Statement& statement);

// Reads a CHARACTER SET or a COLLATE, if one is next.
bool read_encoding(Cursor& in, EncodingClause& encoding);

// Reads a column's type and attributes. Keys that are declared among them go to `out`.
ColumnClause read_column(Cursor& in, std::string name, const std::string& db, Clauses& out);
Default read_default(Cursor& in);

// Reads what follows REFERENCES.
KeyClause read_reference(Cursor& in, const std::string& db, std::vector<std::string> columns);

// Reads a group in brackets, and returns what is inside as SQL for an empty sql_mode.
std::string read_expression(Cursor& in);
std::string expression_text(std::span<const Token> tokens);

struct Altered {
  Table table;
  changes::ColumnOrigins origins;

  // Nothing if the column of `before` is gone.
  std::optional<std::string> new_name(const Table& before, std::string_view column) const;
};

// A new table is an alteration of one without columns. Throws if the clauses do not fit the table.
Altered alter(const Table& table, const Clauses& clauses, const Encoding& database, const Dialect& dialect);

// The part of alter() that concerns indexes and foreign keys, once the columns are in place.
void alter_keys(const Table& before, Altered& altered, const Clauses& clauses);

}  // namespace millrace::ddl

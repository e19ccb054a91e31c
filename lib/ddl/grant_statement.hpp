#pragma once

#include <compare>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ddl/token_cursor.hpp"

namespace millrace::ddl {

// The USER@HOST of a MySQL or MariaDB user or role. A role of MariaDB has no host.
struct AccountName {
  std::string user;
  std::string host;

  static AccountName read(TokenCursor& in);
  std::string sql() const;

  // As information_schema shows a definer.
  std::string text() const { return user + "@" + host; }
  auto operator<=>(const AccountName&) const = default;
};

// A Privilege is one right in a GRANT statement, which may be limited to some columns.
struct Privilege {
  std::string name;  // In upper case, such as "SHOW VIEW".
  std::vector<std::string> columns{};
};

// A GrantStatement is one line of SHOW GRANTS. It gives either privileges or roles.
struct GrantStatement {
  bool is_revoke = false;
  std::vector<Privilege> privileges{};
  std::string routine_type{};  // Such as PROCEDURE, if `scope` names a routine.

  // An empty part means every database or table. Without a table, the database is a pattern as for LIKE.
  Name scope{};

  std::vector<AccountName> roles{};
  AccountName grantee{};
  bool may_pass_on = false;  // WITH GRANT OPTION, or WITH ADMIN OPTION.

  // Whether it gives or revokes this privilege for all columns, by name or as ALL.
  bool names(std::string_view privilege) const;

  // Returns `scope` without the backslashes of a pattern.
  Name object() const;
};

// Returns nothing for a line about a proxy or a default role.
std::optional<GrantStatement> parse_grant(std::string_view line);

// Returns a line of SHOW GRANTS or SHOW CREATE USER with '*' in place of each password's hash.
std::string without_hashes(std::string_view line);

// Whether the grants give a privilege on a whole table, or on all databases if `table` is empty. A wildcard
// in a grant is taken literally, which errs towards no.
bool has_privilege(std::span<const GrantStatement> grants, std::string_view privilege,
                   const Name& table = {});

}  // namespace millrace::ddl

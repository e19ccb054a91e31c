#include "sink/targets/mysql/session/grants.hpp"

#include <algorithm>

namespace millrace::sink::my {

std::vector<ddl::GrantStatement> show_grants(WatchedConnection& connection, const std::string& account) {
  std::vector<ddl::GrantStatement> grants;
  for (const mysql::Row& row :
       connection.query(account.empty() ? "SHOW GRANTS" : "SHOW GRANTS FOR " + account)) {
    if (auto grant = ddl::parse_grant(row.at(0).value_or(""))) grants.push_back(std::move(*grant));
  }
  return grants;
}

// MariaDB shows triggers to anyone who may write to their table.
void require_trigger_privilege(WatchedConnection& connection) {
  if (connection.server().is_mariadb()) return;
  for (const ddl::GrantStatement& grant : show_grants(connection)) {
    if (!grant.is_revoke && grant.names("TRIGGER")) return;
  }
  sys::fail(
      "the target hides triggers from this user, and their effects would add to the source's; grant it "
      "TRIGGER on the replicated databases");
}

// MariaDB shows a table's foreign keys only to a user who may do more with it than SELECT. A child table may
// lie in any database.
void require_all_foreign_keys_visible(WatchedConnection& connection) {
  const std::vector<ddl::GrantStatement> grants = show_grants(connection);
  // MySQL can exempt a database from a global grant. Hosted servers do so for these two, whose tables are no
  // one's children.
  const auto hides_database = [](const ddl::GrantStatement& grant) {
    return grant.is_revoke && grant.names("REFERENCES") && grant.scope.db != "mysql" &&
           grant.scope.db != "sys";
  };
  if (ddl::has_privilege(grants, "REFERENCES") && std::ranges::none_of(grants, hides_database)) return;
  sys::fail(
      "the server may hide foreign keys from this user, so an undo could miss rows that cascade; grant it "
      "REFERENCES ON *.*, or use an administrator's account");
}

}  // namespace millrace::sink::my

#include "binlog/grants.hpp"

#include <utility>

#include "ddl/token_cursor.hpp"

namespace millrace::binlog {

Grants::Grants(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) read(line);
}

Grants Grants::of_session(mysql::Connection& connection) {
  std::vector<std::string> lines;
  for (const mysql::Row& row : connection.query("SHOW GRANTS")) lines.push_back(row[0].value_or(""));
  return Grants(lines);
}

// Ignores grants of roles and proxies, and privileges on routines and columns.
void Grants::read(std::string_view line) {
  ddl::TokenCursor in(line, {});
  const bool is_revoked = in.take().is("REVOKE");
  std::vector<std::string> privileges;
  do {
    if (!in.peek(1).is("(")) privileges.push_back(in.peek().value);
    while (!in.at_item_end() && !in.at("ON")) in.skip();
  } while (in.accept(","));
  if (!in.accept("ON") || !in.peek(1).is(".")) return;
  const auto part = [&in] { return in.accept("*") ? std::string() : in.name(); };
  ddl::Name scope{part(), ""};
  in.expect(".");
  scope.table = part();
  if (scope.table.empty()) std::erase(scope.db, '\\');
  for (std::string& privilege : privileges) grants_.push_back({std::move(privilege), scope, is_revoked});
}

bool Grants::has(std::string_view privilege, const ddl::Name& table) const {
  bool is_granted = false;
  for (const Grant& grant : grants_) {
    if (grant.privilege != "ALL" && grant.privilege != privilege) continue;
    if (!grant.scope.db.empty() && grant.scope.db != table.db) continue;
    if (!grant.scope.table.empty() && grant.scope.table != table.table) continue;
    if (grant.is_revoked) return false;
    is_granted = true;
  }
  return is_granted;
}

bool Grants::shows_all_routines(const mysql::ServerVersion& server) const {
  return server.is_mariadb() ? has("SELECT", {"mysql", "proc"}) : has("SELECT") || has("SHOW_ROUTINE");
}

std::string_view privilege_for_routines(const mysql::ServerVersion& server) {
  return server.is_mariadb() ? "SELECT ON mysql.proc" : "SHOW_ROUTINE ON *.*";
}

}  // namespace millrace::binlog

#include "ddl/grant_statement.hpp"

#include <algorithm>

namespace millrace::ddl {
namespace {

Privilege read_privilege(TokenCursor& in) {
  Privilege privilege;
  while (!in.at_item_end() && !in.peek().is_any("ON ("))
    privilege.name.append(privilege.name.empty() ? "" : " ").append(in.take().text);
  if (in.accept("(")) {
    do privilege.columns.push_back(in.name());
    while (in.accept(","));
    in.expect(")");
  }
  return privilege;
}

}  // namespace

AccountName AccountName::read(TokenCursor& in) {
  AccountName name{in.take().value, ""};
  if (in.accept("@")) name.host = in.take().value;
  return name;
}

std::string AccountName::sql() const {
  return quote_string(user) + (host.empty() ? "" : "@" + quote_string(host));
}

bool GrantStatement::names(std::string_view privilege) const {
  return std::ranges::any_of(privileges, [&](const Privilege& given) {
    return given.columns.empty() &&
           (given.name == "ALL" || given.name == "ALL PRIVILEGES" || given.name == privilege);
  });
}

Name GrantStatement::object() const {
  Name name = scope;
  if (name.table.empty()) std::erase(name.db, '\\');
  return name;
}

std::optional<GrantStatement> parse_grant(std::string_view line) {
  TokenCursor in(line, {});
  if (!in.peek().is_any("GRANT REVOKE") || in.peek(1).is("PROXY")) return std::nullopt;
  GrantStatement grant{.is_revoke = in.take().is("REVOKE")};
  if (in.peek().kind != Token::Kind::word || in.peek(1).is_any("TO @")) {
    do grant.roles.push_back(AccountName::read(in));
    while (in.accept(","));
  } else {
    do grant.privileges.push_back(read_privilege(in));
    while (in.accept(","));
    in.expect("ON");
    while (!in.at_end() && !in.peek(1).is("."))
      grant.routine_type.append(grant.routine_type.empty() ? "" : " ").append(in.take().text);
    const auto part = [&in] { return in.accept("*") ? std::string() : in.name(); };
    grant.scope.db = part();
    in.expect(".");
    grant.scope.table = part();
  }
  if (in.accept_any("TO FROM")) grant.grantee = AccountName::read(in);
  while (!in.at_end()) grant.may_pass_on |= in.take().is("OPTION");
  return grant;
}

// Of the strings after IDENTIFIED, only the names of plug-ins are kept.
std::string without_hashes(std::string_view line) {
  TokenCursor in(line, {});
  while (!in.at_end() && !in.accept("IDENTIFIED")) in.take();
  if (in.at_end()) return std::string(line);
  std::string kept(line.substr(0, in.end_of_previous()));
  while (!in.at_end()) {
    const bool is_plugin = in.previous().is_any("WITH VIA OR");
    const Token& token = in.take();
    const bool is_secret = (token.kind == Token::Kind::string || token.kind == Token::Kind::bytes) &&
                           !is_plugin && !token.value.empty();
    kept.append(" ").append(is_secret ? "'*'" : token.text);
  }
  return kept;
}

bool has_privilege(std::span<const GrantStatement> grants, std::string_view privilege, const Name& table) {
  bool is_granted = false;
  for (const GrantStatement& grant : grants) {
    if (!grant.routine_type.empty() || !grant.names(privilege)) continue;
    const std::string db = grant.object().db;
    if ((!db.empty() && db != table.db) || (!grant.scope.table.empty() && grant.scope.table != table.table))
      continue;
    if (grant.is_revoke) return false;
    is_granted = true;
  }
  return is_granted;
}

}  // namespace millrace::ddl

#include "sink/finish/mysql_accounts.hpp"

#include <mariadb/mysqld_error.h>

#include <algorithm>

#include "cli/terminal.hpp"
#include "sink/targets/mysql/session/grants.hpp"

namespace millrace::sink::finish {
namespace {

constexpr std::string_view kAccountRemedy =
    "create it on the target with a password of your choice, and --finish will grant its rights";

std::string account_text(const Account& account) {
  return (account.is_role ? "role " : "account ") + account.name.sql();
}

// Says why the target cannot create the account as the source has it, or returns an empty string.
std::string obstacle_to(const Account& account, my::WatchedConnection& target, const ddl::Dialect& source) {
  const ddl::Dialect& dialect = target.traits().dialect;
  const bool is_other_flavor = source.mariadb != dialect.mariadb;
  if (account.is_role) {
    const bool is_everyone = source.mariadb && account.name.user == "PUBLIC";
    return is_everyone && !dialect.is_at_least(ddl::kNever, 101100)
               ? "the target has no role that every account has"
               : "";
  }
  const Login& login = account.login;
  if (is_other_flavor && login.has_alternatives)
    return fmt::format("it has several ways to log in; {}", kAccountRemedy);
  if (dialect.mariadb && account.default_roles.size() > 1)
    return fmt::format("MariaDB allows one default role; {}", kAccountRemedy);
  if (is_other_flavor && login.hash.empty() && login.plugin.ends_with("_password")) return "";
  if (target.query_value(
          "SELECT 1 FROM information_schema.plugins WHERE plugin_status = 'ACTIVE' AND plugin_name = " +
          ddl::quote_string(login.plugin)))
    return "";
  return fmt::format("its password is stored for the plug-in {}, which the target has not enabled; {}",
                     login.plugin, kAccountRemedy);
}

// MariaDB would write a statement with a hash to these logs. Only an administrator may turn the first off.
void keep_out_of_logs(my::WatchedConnection& target) {
  for (const char* setting : {"SET sql_log_off = 1", "SET long_query_time = 31536000"}) {
    try {
      target.execute(setting);
    } catch (const mysql::Error& error) {
      if (error.is_connection_lost()) throw;
    }
  }
}

// `name` is an account in SQL, or is empty for this session with its roles.
std::vector<ddl::GrantStatement> rights_of(const std::string& name, my::WatchedConnection& target) try {
  return my::show_grants(target, name);
} catch (const mysql::Error& error) {
  if (error.is_connection_lost()) throw;
  return {};
}

// Whether a user with the rights `own` may pass on those of `grant`.
bool may_give(std::vector<ddl::GrantStatement> own, const ddl::GrantStatement& grant) {
  bool may_pass_on = false;
  for (ddl::GrantStatement& held : own) {
    if (!held.is_revoke && !held.scope.db.empty() && held.scope.table.empty() &&
        is_like(held.scope.db, grant.object().db))
      held.scope.db.clear();
    may_pass_on |=
        held.may_pass_on && held.roles.empty() && (held.scope.db.empty() || held.scope == grant.scope);
  }
  return may_pass_on && holds_privileges(own, grant);
}

// Says which right this user lacks in order to give the account its own, or returns an empty string.
std::string missing_right(const Account& account, bool exists, const std::vector<ddl::GrantStatement>& own,
                          my::WatchedConnection& target) {
  const bool may_create = ddl::has_privilege(own, "CREATE USER") ||
                          ddl::has_privilege(own, "INSERT", {"mysql", ""}) ||
                          (account.is_role && ddl::has_privilege(own, "CREATE ROLE"));
  if (!exists && !may_create) return "CREATE USER ON *.*";
  for (const ddl::GrantStatement& grant : account.grants) {
    if (!grant.roles.empty() || !grant.routine_type.empty() || may_give(own, grant)) continue;
    if (!exists ||
        !holds_privileges(rights_of(name_on(account, target.traits().dialect).sql(), target), grant))
      return fmt::format("ALL ON {}.* WITH GRANT OPTION", ddl::quote_name(grant.scope.db));
  }
  return "";
}

}  // namespace

std::optional<std::set<std::string>> accounts_on(my::WatchedConnection& target) try {
  std::set<std::string> names;
  for (const mysql::Row& row : target.query("SELECT user, host FROM mysql.user"))
    names.insert(ddl::AccountName{row[0].value_or(""), row[1].value_or("")}.text());
  return names;
} catch (const mysql::Error& error) {
  if (error.is_connection_lost()) throw;
  return std::nullopt;
}

Omissions foresee_accounts(my::WatchedConnection& target, const SourceCatalog& catalog) {
  if (catalog.accounts.empty()) return {};
  const auto existing = accounts_on(target);
  if (!existing)
    return {{"accounts", "the accounts",
             "the target hides its own from this user; grant it CREATE USER, GRANT OPTION and SELECT ON "
             "mysql.*"}};
  const std::vector<ddl::GrantStatement> own = rights_of("", target);
  const auto own_name = target.query_value("SELECT CURRENT_USER()");
  Omissions omissions;
  for (const Account& account : catalog.accounts) {
    const std::string name = name_on(account, target.traits().dialect).text();
    if (name == own_name) continue;
    const bool exists = existing->contains(name);
    if (std::string cause = exists ? "" : obstacle_to(account, target, catalog.dialect()); !cause.empty())
      omissions.push_back({"accounts", account_text(account), std::move(cause)});
    if (const std::string right = missing_right(account, exists, own, target); !right.empty())
      omissions.push_back(
          {"accounts", account_text(account), "this user lacks rights on the target; grant it " + right});
  }
  return omissions;
}

Omissions copy_accounts(my::WatchedConnection& target, const SourceCatalog& catalog) {
  const auto existing = catalog.accounts.empty() ? std::nullopt : accounts_on(target);
  if (!existing) return {};
  const ddl::Dialect& dialect = target.traits().dialect;
  const auto own_name = target.query_value("SELECT CURRENT_USER()");
  keep_out_of_logs(target);
  Omissions omissions;
  std::vector<const Account*> present;
  for (const Account& account : catalog.accounts) {
    const std::string name = name_on(account, dialect).text();
    if (name == own_name) continue;
    try {
      if (!existing->contains(name)) {
        if (!obstacle_to(account, target, catalog.dialect()).empty()) continue;
        if (!dialect.mariadb || name != "PUBLIC@")
          target.execute(create_statement(account, catalog.dialect(), dialect));
      } else if (!account.is_role) {
        cli::say(account_text(account) + " is on the target already, and keeps its password there");
      }
      present.push_back(&account);
    } catch (const mysql::Error& error) {
      if (error.is_connection_lost()) throw;
      // The server's other messages may quote the hash.
      omissions.push_back(
          {"accounts", account_text(account),
           error.code() == ER_SPECIFIC_ACCESS_DENIED_ERROR
               ? error.what()
               : fmt::format("the target refuses it with error {}; {}", error.code(), kAccountRemedy)});
    }
  }
  for (const Account* account : present) {
    const bool fits_default_roles = !dialect.mariadb || account->default_roles.size() == 1;
    for (const std::string& statement :
         grant_statements(*account, catalog.accounts, dialect, fits_default_roles)) {
      try {
        target.execute(statement);
      } catch (const mysql::Error& error) {
        if (error.is_connection_lost()) throw;
        // An administrator's account may be beyond this user's reach, and have the rights already.
        if (!is_redundant(statement, rights_of(name_on(*account, dialect).sql(), target)))
          omissions.push_back({"accounts", statement, error.what()});
      }
    }
  }
  return omissions;
}

}  // namespace millrace::sink::finish

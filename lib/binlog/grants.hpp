#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ddl/statement.hpp"
#include "mysql/connection.hpp"

namespace millrace::binlog {

// The privileges of a session. A server hides triggers and routines without a word, so only these tell
// whether its lists of them are whole.
class Grants {
 public:
  // `lines` are those of SHOW GRANTS.
  explicit Grants(const std::vector<std::string>& lines);
  static Grants of_session(mysql::Connection& connection);

  // On a table, or with an empty name on all databases. A wildcard in a grant counts only as itself.
  bool has(std::string_view privilege, const ddl::Name& table = {}) const;

  bool shows_all_routines(const mysql::ServerVersion& server) const;

  // Whether the server at least lists the routines of `db`. It may still hide their bodies.
  bool lists_routines_of(const std::string& db) const { return has("EXECUTE", {db, ""}); }

 private:
  struct Grant {
    std::string privilege;  // Its first word.
    ddl::Name scope;        // A part that is empty stands for all.
    bool is_revoked = false;
  };

  void read(std::string_view line);

  std::vector<Grant> grants_;
};

// The privilege that lets a user who lacks SELECT ON *.* read every routine.
std::string_view privilege_for_routines(const mysql::ServerVersion& server);

}  // namespace millrace::binlog

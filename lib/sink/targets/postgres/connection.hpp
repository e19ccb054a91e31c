#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "sink/targets/postgres/url.hpp"
#include "sink/targets/relational/database.hpp"

struct pg_conn;
struct pg_result;

namespace millrace::sink::pg {

// A session and its prepared statements. Failures are thrown as rel::Database describes. A parameter of kind
// `bytes` travels in the binary format, and any other as text.
class Connection {
 public:
  // What is `fresh` is planned anew, for the sizes that its tables have by then.
  enum class PlanCaching { cached, fresh };

  explicit Connection(const Settings& settings);

  void run(const std::string& statements);
  std::uint64_t execute(const rel::Sql& sql, PlanCaching plan);
  rel::RowStore query(const rel::Sql& sql, PlanCaching plan);

  // Runs a COPY FROM STDIN with the text that `produce` yields, until that is empty.
  void copy(const std::string& statement, const std::function<std::string_view()>& produce);

  // A statement keeps the types of its placeholders and results when those of its table change.
  void forget_statements();

  // Text as a literal for SQL.
  std::string literal(std::string_view text) const;

  bool is_in_transaction() const;
  int server_version() const;

 private:
  struct Release {
    void operator()(pg_conn* handle) const;
    void operator()(pg_result* result) const;
  };
  using Result = std::unique_ptr<pg_result, Release>;

  Result send(const rel::Sql& sql, PlanCaching plan);
  const std::string& prepared(const std::string& sql);
  Result check(pg_result* raw) const;
  [[noreturn]] void fail_to_connect() const;

  std::unique_ptr<pg_conn, Release> handle_;
  std::unordered_map<std::string, std::string> statements_;  // Their names, by their text.
};

}  // namespace millrace::sink::pg

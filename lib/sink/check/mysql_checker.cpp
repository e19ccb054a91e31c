#include <mariadb/mysqld_error.h>

#include <algorithm>
#include <map>

#include "changes/documents.hpp"
#include "ddl/grant_statement.hpp"
#include "ddl/token_cursor.hpp"
#include "ddl/translate/statement_translation.hpp"
#include "mysql/quote.hpp"
#include "sink/check/target_checker.hpp"
#include "sink/check/unique_key_check.hpp"
#include "sink/finish/account.hpp"
#include "sink/sql_adapter.hpp"
#include "sink/targets/mysql/rows/literal_writer.hpp"
#include "sink/targets/mysql/rows/statement_batch.hpp"
#include "sink/targets/mysql/rows/table_cache.hpp"
#include "sink/targets/mysql/schema/definitions.hpp"
#include "sink/targets/mysql/schema/generated_ddl.hpp"
#include "sink/targets/mysql/schema/replicated_ddl.hpp"
#include "sink/targets/mysql/schema/table_check.hpp"
#include "sink/targets/mysql/session/grants.hpp"
#include "sink/targets/mysql/state/first_copy.hpp"
#include "sink/targets/mysql/state/name_case.hpp"
#include "sink/targets/mysql/state/write_back_guard.hpp"
#include "sink/targets/relational/convert.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::check {
namespace {

using ddl::StatementKind;

// Other values fit the column that row-sink makes for them, but MongoDB has no such limit on an _id.
void check_id_lengths(std::span<const changes::Record> rows, const TargetChecker::Reject& reject) {
  const std::uint32_t longest = changes::collection_definition({})->columns[changes::kIdColumn].length;
  for (const changes::Record& row : rows) {
    if (sys::count_characters(row.after[changes::kIdColumn].text()) <= longest) continue;
    reject(row, "_id",
           fmt::format("the text of the _id has more than {} characters, which the target's key cannot hold; "
                       "change it, or leave the collection out with --exclude",
                       longest));
  }
}

// Whether a column of the user's own table has room for the value. The server decides that in a real run.
bool has_room(const my::BoundColumn& field, const changes::Value& value) {
  const std::string_view text = value.text();
  const std::string type = field.target_type.substr(0, field.target_type.find_first_of("( "));
  const auto target_type = changes::value_type_of(type);
  if (target_type && is_integer(*target_type) && is_integer(field.column.type)) {
    changes::ColumnDefinition column;
    column.type = type;
    column.is_unsigned = field.target_type.find("unsigned") != std::string::npos;
    const auto [lowest, highest] = rel::range_of(column);
    return text.starts_with('-') ? sys::to_number<std::int64_t>(text).value_or(0) >= lowest
                                 : sys::to_number<std::uint64_t>(text).value_or(0) <= highest;
  }
  if (text.size() <= field.capacity || value.kind() != changes::Value::Kind::text) return true;
  return sys::count_characters(text) <= field.capacity;
}

// MysqlChecker implements TargetChecker for MySQL and MariaDB.
class MysqlChecker final : public TargetChecker {
 public:
  MysqlChecker(const TargetArguments& arguments, changes::Findings& findings)
      : options_(arguments.options), findings_(findings), connection_(mysql::parse_url(arguments.address)) {
    connection_.execute(my::kRowSession);
    connection_.traits();
    grants_ = my::show_grants(connection_);
    const mysql::Row settings =
        connection_
            .query(
                "SELECT @@max_allowed_packet, CURRENT_USER(), @@read_only NOT IN ('0', 'OFF'),"
                " @@log_bin AND NOT @@log_bin_trust_function_creators, 0 /*!50708 OR @@super_read_only */")
            .at(0);
    largest_packet_ = sys::to_number<std::size_t>(settings[0].value_or("")).value_or(0);
    own_name_ = settings[1].value_or("");
    const bool is_exempt = connection_.server().is_mariadb() ? has_any({"READ_ONLY ADMIN"})
                                                             : has_any({"SUPER", "CONNECTION_ADMIN"});
    is_read_only_ = settings[4] == "1" || (settings[2] == "1" && !is_exempt);
    distrusts_programs_ = settings[3] == "1";
  }

  void check_target(const changes::Record& start, const Target::TableTest& is_replicated) override {
    stream_ = *start.start;
    tables_.begin_stream(stream_, is_replicated);
    write_back_.foresee(connection_, stream_);
    if (is_read_only_)
      findings_.add_problem("the target is read-only, so a run would wait for ever; set read_only=OFF there");
    findings_.attempt([&] { my::require_trigger_privilege(connection_); });
    require_privileges({"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER"},
                       {"millrace", "tasks"});
  }

  void check_creation(const changes::Ddl& record, TableStatus status) override {
    for (const changes::Ddl& each : my::mysql_statements(record, stream_)) {
      const my::ReplicatedDdl change(each, stream_, options_.source_zone, options_.definer);
      if (change.statement().mentions.empty()) continue;
      const ddl::Name& name = change.statement().mentions.front().name;
      findings_.attempt([&] { check_letter_case(change, name); });
      if (status == TableStatus::held) continue;
      if (change.statement().kind == StatementKind::create_table) {
        check_table_creation(change, name, status);
      } else if (!name.table.empty()) {
        check_program(change, name);
      }
    }
  }

  void check_table(const changes::Record& record, TableStatus status) override {
    const changes::DescribedTable& table = *record.table;
    binding_.emplace(table, my::TargetTable::assumed_for(table), my::ForeignKeyInfo());
    is_users_table_ = false;
    unique_keys_.clear();
    write_back_.check(table.name, "");
    const bool is_visible = require_privileges(
        {"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER", "INDEX", "REFERENCES"},
        table.name);
    if (!is_visible && status == TableStatus::held) return;
    findings_.attempt([&] {
      const bool exists = my::read_target_table(connection_, table.name, {}).has_value();
      const auto source = definition_of(table, stream_);
      if (source && !exists) {
        unique_keys_ = UniqueKeyCheck::for_table(
            connection_, *source, with_collations_of(connection_.traits(), *source), *binding_);
      }
      if (status == TableStatus::changing ||
          (status == TableStatus::new_table && (!exists || unfit_.contains(table.name))))
        return;
      tables_.forget_tables();
      binding_ = tables_.bind(connection_, table, table.name, status == TableStatus::new_table);
      is_users_table_ = true;
      const auto own = my::read_definition(connection_, table.name);
      if (source && own) unique_keys_ = UniqueKeyCheck::for_table(connection_, *source, *own, *binding_);
      for (const UniqueKeyCheck& key : unique_keys_) {
        if (!key.is_translation())
          findings_.add_warning(
              fmt::format("{} may refuse later rows, since {}", table.name.text(), key.risk()));
      }
    });
  }

  void check_rows(std::span<const changes::Record> rows, const Reject& reject) override {
    if (rows[0].table->has_documents && !is_users_table_) check_id_lengths(rows, reject);
    for (UniqueKeyCheck& key : unique_keys_) key.check(connection_, *binding_, rows, reject);
    for (const changes::Record& row : rows) {
      for (std::size_t i = 0; i < row.after.size(); ++i) {
        try {
          if (binding_->fields[i].is_written) check_value(binding_->fields[i], row.after[i]);
        } catch (const Rejected& refusal) {
          const std::string& column = binding_->fields[i].column.name;
          const std::string cause = refusal.what();
          reject(row, column,
                 changes::may_name(cause, column) ? cause : fmt::format("in column {}, {}", column, cause));
        }
      }
    }
  }

 private:
  void check_value(const my::BoundColumn& field, const changes::Value& value) {
    my::require_packet_room(value.text(), largest_packet_);
    if (!is_users_table_) return;
    if (value.is_null() && !field.is_nullable)
      throw Rejected(fmt::format("column {} is NOT NULL on the target; let it be NULL", field.column.name));
    if (value.is_null()) return;
    if (binding_->has_narrower_column && !has_room(field, value))
      throw Rejected(too_narrow(field.column.name, field.target_type));
    literal_.clear();
    literals_.append_stored(literal_, field, value);
  }

  bool has_any(std::initializer_list<std::string_view> privileges) const {
    return std::ranges::any_of(
        privileges, [this](std::string_view privilege) { return ddl::has_privilege(grants_, privilege); });
  }

  bool is_granted(std::string_view privilege, const ddl::Name& name) const {
    return std::ranges::any_of(grants_, [&](ddl::GrantStatement grant) {
      if (!grant.scope.db.empty() && grant.scope.table.empty() && finish::is_like(grant.scope.db, name.db))
        grant.scope.db.clear();
      return ddl::has_privilege({&grant, 1}, privilege, name);
    });
  }

  // The message names the database, so that all of its tables share one line.
  bool require_privileges(std::initializer_list<std::string_view> privileges, const ddl::Name& name) {
    std::vector<std::string> missing;
    for (const std::string_view privilege : privileges) {
      if (!is_granted(privilege, name)) missing.emplace_back(privilege);
    }
    if (missing.empty()) return true;
    findings_.add_problem(fmt::format("this user lacks rights on the target; grant it {} ON {}.*",
                                      sys::join(missing, ", "), mysql::quote_name(name.db)));
    return false;
  }

  void check_letter_case(const my::ReplicatedDdl& change, const ddl::Name& name) {
    if (!my::may_merge_names(connection_, change)) return;
    const std::string spelling = ddl::qualified(name);
    const std::string& first = spellings_.try_emplace(ddl::lower_case(spelling), spelling).first->second;
    if (first != spelling) my::fail_merged_names(spelling, first);
  }

  void check_table_creation(const my::ReplicatedDdl& change, const ddl::Name& name, TableStatus status) {
    if (!is_granted("SELECT", name)) return;  // check_table() names the rights.
    if (my::show_create(connection_, name)) {
      const bool is_fit = status != TableStatus::new_table || findings_.attempt([&] {
        try {
          my::require_adoptable_table(connection_, change);
        } catch (const my::SchemaMismatch& mismatch) {
          sys::fail("{}; drop it there, or make it like the source's", mismatch.what());
        }
      });
      if (!is_fit) unfit_.insert(name);
      return;
    }
    const std::vector<std::string> refusals = my::TableCheck(connection_, change, std::nullopt).refusals();
    for (const std::string& refusal : refusals) findings_.add_problem(refusal);
    if (refusals.empty()) check_syntax(change, name, "create the table there yourself");
  }

  void check_program(const my::ReplicatedDdl& change, const ddl::Name& name) {
    const std::vector<ddl::Token> tokens = change.tokens();
    const auto kind = std::ranges::find_if(tokens, [](const ddl::Token& token) {
      return token.is_any("VIEW PROCEDURE FUNCTION PACKAGE TRIGGER EVENT");
    });
    if (kind == tokens.end() || my::has_object(connection_, kind->text, name)) return;
    const bool is_routine = kind->is_any("PROCEDURE FUNCTION PACKAGE");
    const ddl::Name database{name.db, ""};
    if (is_routine) require_privileges({"CREATE ROUTINE", "ALTER ROUTINE"}, database);
    if (!is_routine)
      require_privileges({kind->is("VIEW")    ? "CREATE VIEW"
                          : kind->is("EVENT") ? "EVENT"
                                              : "TRIGGER"},
                         database);
    check_definer(change);
    if (distrusts_programs_ && kind->is_any("FUNCTION TRIGGER")) {
      const auto is_safe = [&](const ddl::Token& token) {
        return (token.is("DETERMINISTIC") && !(&token)[-1].is("NOT")) ||
               (token.is("SQL") && (&token)[-1].is_any("NO READS"));
      };
      if (!has_any({"SUPER"}) || (kind->is("FUNCTION") && std::none_of(kind, tokens.end(), is_safe))) {
        findings_.add_problem(
            "the target writes a binlog, and so would refuse some functions or triggers from this user; set "
            "log_bin_trust_function_creators=1 there");
      }
    }
    check_syntax(change, name,
                 fmt::format("create a {} of that name there yourself", sys::to_lower(kind->text)));
  }

  void check_definer(const my::ReplicatedDdl& change) {
    if (options_.definer == ddl::Definer::current ||
        has_any({"SUPER", "SET USER", "SET_USER_ID", "SET_ANY_DEFINER"}))
      return;
    ddl::TokenCursor in(change.record().sql, change.dialect());
    while (!in.at_end() && !in.accept("DEFINER =")) in.take();
    if (in.at_end() || ddl::AccountName::read(in).text() == own_name_) return;
    findings_.add_problem(
        "this user may not create views, routines, triggers or events for other accounts on the target; add "
        "--definer current, or grant it SET USER on MariaDB, SET_USER_ID on MySQL 8.0 or SET_ANY_DEFINER");
  }

  // PREPARE parses a statement without running it. Its other errors may come from objects that do not exist
  // yet.
  void check_syntax(const my::ReplicatedDdl& change, const ddl::Name& name, std::string_view remedy) {
    const bool is_translated = change.translation(connection_, std::nullopt) != nullptr;
    const std::string mode = is_translated ? ""
                                           : ddl::translate_setting(change.record(), "sql_mode",
                                                                    change.dialect(), connection_.traits());
    for (const std::string& sql : change.sql_for(connection_)) {
      try {
        connection_.execute(fmt::format(
            "USE information_schema; SET @millrace = {}; SET sql_mode = {}; PREPARE millrace FROM @millrace",
            mysql::quote_text(sql), mysql::quote_text(mode)));
      } catch (const mysql::Error& error) {
        if (error.is_connection_lost()) throw;
        const std::string_view cause = error.what();
        if (error.code() == ER_PARSE_ERROR) {
          findings_.add_problem(
              fmt::format("the target does not understand the SQL of {} {}; {}", name.text(),
                          cause.substr(std::min(cause.find("near '"), cause.size())), remedy));
        }
      }
      connection_.execute("SET sql_mode = ''");
    }
  }

  TargetOptions options_;
  changes::Findings& findings_;
  my::WatchedConnection connection_;
  std::vector<ddl::GrantStatement> grants_;
  std::size_t largest_packet_ = 0;
  std::string own_name_;
  bool is_read_only_ = false;
  bool distrusts_programs_ = false;  // The server limits who may create functions and triggers, and which.

  changes::Start stream_;
  my::TableCache tables_;
  my::WriteBackGuard write_back_;
  std::map<std::string, std::string>
      spellings_;              // The first spelling of each name, by the name in lower case.
  std::set<ddl::Name> unfit_;  // The tables that exist, and that a copy would refuse.

  std::optional<my::TableBinding> binding_;
  bool is_users_table_ =
      false;  // `binding_` describes a table that exists, and that the user may have changed.
  std::vector<UniqueKeyCheck> unique_keys_;
  my::LiteralWriter literals_;
  std::string literal_;
};

}  // namespace

std::unique_ptr<TargetChecker> make_mysql_checker(const TargetArguments& arguments,
                                                  changes::Findings& findings) {
  return std::make_unique<MysqlChecker>(arguments, findings);
}

}  // namespace millrace::sink::check

#include "sink/finish/relational_finisher.hpp"

#include <algorithm>

#include "cli/terminal.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::finish {
namespace {

// SHOW CREATE TABLE rounds the default of a FLOAT, and prints some characters as '?'. The task has stored
// them exactly.
changes::SharedDefinition with_exact_literals(changes::TableDefinition table,
                                              const changes::TableDefinition& stored) {
  for (changes::ColumnDefinition& column : table.columns) {
    const auto at = stored.find_column(column.name);
    if (!at || stored.columns[*at].type != column.type) continue;
    const changes::ColumnDefinition& exact = stored.columns[*at];
    if (!column.labels_exact && exact.labels.size() == column.labels.size()) {
      column.labels = exact.labels;
      column.labels_exact = exact.labels_exact;
    }
    const bool may_be_misprinted =
        column.type == "float" || column.default_value.value.find('?') != std::string::npos;
    if (may_be_misprinted && !column.default_value.value.empty() && !exact.default_value.value.empty())
      column.default_value = exact.default_value;
  }
  return std::make_shared<const changes::TableDefinition>(std::move(table));
}

}  // namespace

RelationalFinisher::RelationalFinisher(std::unique_ptr<rel::Database> database,
                                       const TargetArguments& arguments)
    : database_(std::move(database)),
      is_connected_(database_->connect_to_read()),
      registry_(*database_, arguments.options.task) {
  arguments.read(rel::kMapOption, [this](const std::string& rule) { given_mappings_.push_back(rule); });
}

void RelationalFinisher::lay_out(const SourceCatalog& catalog) {
  const TaskState state = is_connected_ ? registry_.read_state() : TaskState();
  if (!state.position.empty()) registry_.load();
  mappings_ = {};
  for (const auto* rules : {&state.mappings, &std::as_const(given_mappings_)}) {
    for (const std::string& rule : *rules) mappings_.add(rule);
  }
  for (const std::string& rule : state.renames) mappings_.renames.add(rule);
  source_ = catalog.dialect();
  layouts_.clear();
  for (const SourceTable& table : catalog.tables) {
    const auto known = registry_.find(table.definition.name);
    layouts_[table.definition.name] = std::make_shared<const rel::TableLayout>(
        with_exact_literals(table.definition, known ? *known->source : table.definition),
        known ? known->provenance : rel::TableProvenance(), database_->traits());
  }
}

TableRules RelationalFinisher::rules_of(const SourceTable& table) const {
  if (table.sequence) return {};
  return rules_for({*layouts_.at(table.definition.name), database_->traits(), mappings_}, source_,
                   table.next_id, [this](const changes::TableName& name) {
                     const auto found = layouts_.find(name);
                     return found == layouts_.end() ? nullptr : found->second;
                   });
}

Omissions RelationalFinisher::foresee(const SourceCatalog& catalog) {
  lay_out(catalog);
  Omissions omissions;
  for (const StoredProgram& program : catalog.programs) {
    if (is_connected_ && has_program(program)) continue;
    omissions.push_back(
        {program.kind(), program.text(),
         fmt::format("{} cannot run the source's SQL; write your own", database_->traits().product)});
  }
  for (const SourceTable& table : catalog.tables) {
    TableRules planned = rules_of(table);
    std::ranges::move(planned.omissions, std::back_inserter(omissions));
    for (const TableRule& rule : planned.rules) {
      if (rule.kind == TableRule::Kind::foreign_key &&
          std::ranges::count(table.faults.keys_with_orphans, rule.name) > 0)
        omissions.push_back(rule.omitted(std::string(kHasOrphans) + "; mend the rows"));
    }
  }
  return omissions;
}

std::string RelationalFinisher::general_difference(const SourceCatalog& catalog) {
  const bool is_sqlite = database_->traits().dialect == rel::SqlDialect::sqlite;
  if (!is_sqlite &&
      !catalog.has_column_that([](const changes::ColumnDefinition& column) { return column.is_text(); }))
    return "";
  return fmt::format(
      "{} compares and sorts text by its own rules, in which letter case, accents and trailing spaces count, "
      "and takes characters that the source's character sets lack{}; try the application's queries there",
      database_->traits().product,
      is_sqlite ? "; it also stores each value as it is given, without rounding or trimming" : "");
}

Omissions RelationalFinisher::foresee_broken_rules(const SourceCatalog& catalog) {
  lay_out(catalog);
  Omissions omissions;
  for (const SourceTable& table : catalog.tables) {
    const rel::TableLayout& layout = *layouts_.at(table.definition.name);
    try {
      find_broken_rules(layout, rules_of(table).rules, omissions);
    } catch (const Transient&) {
      throw;
    } catch (const sys::Error& error) {
      // The task may have yet to create or alter the table.
      cli::say(fmt::format("warning: the rows of {} could not be tried: {}", layout.text(), error.what()));
    }
  }
  return omissions;
}

// One pass over the rows tries all conditions, and is repeated without each one that a row breaks.
void RelationalFinisher::find_broken_rules(const rel::TableLayout& table, std::vector<TableRule> rules,
                                           Omissions& omissions) {
  using enum TableRule::Kind;
  std::erase_if(rules,
                [&](const TableRule& rule) { return table.provenance.is_adopted && has_rule(table, rule); });
  for (const TableRule& rule : rules) {
    if (rule.kind == foreign_key && finds(rule.orphans))
      omissions.push_back(rule.omitted(std::string(kHasOrphans)));
  }
  std::erase_if(rules, [](const TableRule& rule) { return rule.kind != check && rule.kind != not_null; });
  while (!rules.empty()) {
    std::string first = "CASE";
    for (std::size_t i = 0; i < rules.size(); ++i) {
      const std::string condition =
          rules[i].kind == check ? rules[i].sql : table.list(rules[i].columns) + " IS NOT NULL";
      first += fmt::format(" WHEN NOT ({}) THEN '{}'", condition, i);
    }
    const std::vector<std::string> found = rel::first_values(database_->query({fmt::format(
        "SELECT broken FROM (SELECT {} END AS broken FROM {}) t WHERE broken IS NOT NULL LIMIT 1", first,
        table.quoted)}));
    if (found.empty()) return;
    const auto broken = rules.begin() + sys::to_number<std::ptrdiff_t>(found[0]).value();
    omissions.push_back(broken->omitted("some rows of the copy break it"));
    rules.erase(broken);
  }
}

TaskState RelationalFinisher::lock() {
  database_->connect_and_lock(registry_.task());
  return registry_.read_state();
}

Omissions RelationalFinisher::add(const SourceCatalog& catalog, TaskState& /*state*/) {
  lay_out(catalog);
  begin();
  Omissions omissions;
  std::deque<TableRules> all;
  std::map<std::pair<int, changes::TableName>, std::vector<const TableRule*>> stages;
  for (const SourceTable& table : catalog.tables) {
    const rel::TableLayout& layout = *layouts_.at(table.definition.name);
    if (const auto cause =
            table.sequence ? attempt([&] { create_sequence(layout, *table.sequence); }) : std::nullopt)
      omissions.push_back({"sequences", "sequence " + layout.text(), *cause});
    for (const TableRule& rule : all.emplace_back(rules_of(table)).rules) {
      if (!layout.provenance.is_adopted || !has_rule(layout, rule))
        stages[{stage_of(rule), table.definition.name}].push_back(&rule);
    }
  }
  for (auto& [stage, rules] : stages) apply_stage(*layouts_.at(stage.second), std::move(rules), omissions);
  return omissions;
}

// All rules together need one pass over the rows. Only if that fails is each tried alone, to tell which fail.
void RelationalFinisher::apply_stage(const rel::TableLayout& table, std::vector<const TableRule*> rules,
                                     Omissions& omissions) {
  if (!attempt([&] { apply(table, rules); })) return;
  std::vector<std::pair<const TableRule*, std::string>> refused;
  std::erase_if(rules, [&](const TableRule* rule) {
    const auto cause = attempt([&] { apply(table, {&rule, 1}); }, false);
    if (cause) refused.emplace_back(rule, *cause);
    return cause.has_value();
  });
  if (!rules.empty()) apply(table, rules);
  for (auto& [rule, cause] : refused)
    omissions.push_back(rule->omitted(salvage(table, *rule, std::move(cause))));
}

std::optional<std::string> RelationalFinisher::attempt(const std::function<void()>& work, bool keeps_work) {
  std::optional<std::string> cause;
  database_->run("SAVEPOINT attempt");
  try {
    work();
  } catch (const Transient&) {
    throw;
  } catch (const sys::Error& error) {
    // A full disk ends the transaction in SQLite.
    if (!database_->is_in_transaction()) throw;
    cause = error.what();
  }
  database_->run(cause || !keeps_work ? "ROLLBACK TO attempt; RELEASE attempt" : "RELEASE attempt");
  return cause;
}

bool RelationalFinisher::finds(const std::string& select, const std::vector<std::string>& parameters) {
  rel::Sql sql{select};
  for (const std::string& parameter : parameters) sql.parameters.push_back(rel::text_parameter(parameter));
  return !database_->query(sql).rows().empty();
}

void RelationalFinisher::drop_plain_index(const rel::TableLayout& table, const TableRule& rule) {
  for (const rel::TableLayout::Index& index : table.indexes) {
    if (index.columns == rule.columns) database_->drop_index(table, index.name);
  }
}

void RelationalFinisher::reopen(TaskState& /*state*/) {
  if (database_->is_in_transaction()) database_->run("ROLLBACK");
}

void RelationalFinisher::close(TaskState& state) {
  if (!database_->is_in_transaction()) begin();
  state.cut_over.stage = CutOver::Stage::done;
  registry_.write_state(state);
  database_->run("COMMIT");
}

}  // namespace millrace::sink::finish

#include "sink/targets/relational/schema.hpp"

#include <algorithm>

#include "changes/codec/record_json.hpp"
#include "sink/dialect.hpp"
#include "sys/error.hpp"
#include "sys/process/host.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::rel {
namespace {

// MySQL rounds the fractions of seconds and MariaDB cuts them, unless sql_mode says the opposite.
bool rounds_fractions(std::string_view sql_mode, bool is_mariadb) {
  const auto bits = sys::to_number<std::uint64_t>(sql_mode);
  const bool is_reversed =
      bits ? (*bits >> (is_mariadb ? 34 : 32) & 1) != 0 : sql_mode.find("_FRACTIONAL") != sql_mode.npos;
  return is_mariadb == is_reversed;
}

SessionSettings session_of(const changes::Ddl& statement, bool is_mariadb, const MappingOptions& mappings) {
  const std::string_view zone = statement.variable("time_zone");
  return {rounds_fractions(statement.variable("sql_mode"), is_mariadb),
          zone.empty() || zone == "SYSTEM" ? mappings.source_zone : std::string(zone),
          std::string(statement.variable("timestamp"))};
}

TableProvenance new_provenance() { return {fmt::format("{:016x}", sys::random_bits())}; }

ddl::Table definition_of(const changes::DescribedTable& described, const changes::Start& stream,
                         const Renames& renames) {
  const std::string source_db = changes::Json::parse(described.line)["db"].text;
  ddl::Table table = ddl::parse_table(described.definition, {source_db, dialect_of({}, stream)});
  table.name = {described.name.db, described.name.table};
  for (ddl::ForeignKey& key : table.foreign_keys) {
    const changes::TableName parent = renames.apply(changes::TableName{key.parent.db, key.parent.name});
    key.parent = {parent.db, parent.table};
  }
  return table;
}

// What the outcome of a change depends on, besides the types that its `table` record shows.
auto outline_of(const ddl::Table& table) {
  std::vector<ddl::ForeignKey> cascades;
  for (ddl::ForeignKey key : table.foreign_keys) {
    key.name.clear();
    if (key.changes_children()) cascades.push_back(std::move(key));
  }
  std::vector<ddl::Default> defaults;
  for (const ddl::Column& column : table.columns) defaults.push_back(column.filler());
  return std::tuple(table.key() != nullptr ? table.key()->parts : std::vector<ddl::KeyPart>(), cascades,
                    defaults);
}

void refuse_history(const ddl::Table& table) {
  if (!table.system_versioned) return;
  sys::fail(
      "{} is system-versioned, which only a mysql:// target can follow; leave it out with binlog-fetch "
      "--exclude",
      table.name.text());
}

}  // namespace

void Schema::follow(const changes::Ddl& statement, const changes::Start& stream, bool is_copying) {
  const ddl::Context context{statement.db, dialect_of(statement, stream),
                             std::string(statement.variable("collation_server"))};
  const ddl::Statement parsed = ddl::classify(statement.sql, context.db, context.dialect);
  if (parsed.kind == ddl::Kind::alter_table)
    refuse_unlogged_rows(parsed, ddl::tokenize(statement.sql, context.dialect));
  const SessionSettings session = session_of(statement, context.dialect.mariadb, mappings_);
  const std::vector<ddl::TableChange> changes = registry_.catalog().apply(statement.sql, context);
  if (parsed.kind == ddl::Kind::alter_table && statement.variable("foreign_key_checks") == "0")
    refuse_unchecked_rename(changes, ddl::tokenize(statement.sql, context.dialect));
  apply_all(changes, session, is_copying);
  for (const ddl::TableChange& change : changes) {
    if (change.to && !registry_.find(*change.to)) registry_.catalog().erase(*change.to);
  }
  if (parsed.kind >= ddl::Kind::create_database && parsed.kind <= ddl::Kind::drop_database) {
    registry_.save_database(parsed.subjects().at(0).db);
  }
  if (parsed.kind < ddl::Kind::alter_table || parsed.kind > ddl::Kind::truncate_table || parsed.temporary)
    return;
  for (const ddl::Name& name : parsed.subjects()) {
    const auto table = registry_.find(name);
    if (table && parsed.kind == ddl::Kind::truncate_table) database_.truncate(*table);
    const ddl::Name stored = stored_name_of(name, false, database_.traits());
    if (!table && exists(stored) && !registry_.owner_of(stored)) {
      sys::fail("{} is on the target, but this task has neither created it nor seen its definition; {}",
                name.text(), kByHand);
    }
  }
}

// With foreign_key_checks off, an ALTER TABLE that copies a table to a new name leaves its children referring
// to the old name. Whether it copies depends on the server and its settings.
void Schema::refuse_unchecked_rename(const std::vector<ddl::TableChange>& changes,
                                     const std::vector<ddl::Token>& tokens) {
  if (changes.empty() || changes[0].from == changes[0].to || registry_.children_of(*changes[0].from).empty())
    return;
  const auto algorithm =
      std::ranges::find_if(tokens, [](const ddl::Token& token) { return token.is("ALGORITHM"); });
  const auto names_algorithm = [&](std::string_view names) {
    return std::any_of(algorithm, algorithm + std::min<std::ptrdiff_t>(3, tokens.end() - algorithm),
                       [&](const ddl::Token& token) { return token.is_any(names); });
  };
  const bool only_renames =
      std::ranges::none_of(tokens, [](const ddl::Token& token) { return token.is(","); });
  if (only_renames || names_algorithm("INPLACE INSTANT NOCOPY")) return;
  sys::fail(
      "only the source knows whether the cascades from {} follow it to its new name, since "
      "foreign_key_checks was "
      "off; copy the tables in a new task",
      changes[0].from->text());
}

// A reader's view stays with a name, as it does on the source, and so follows a swap of two tables.
void Schema::apply_all(const std::vector<ddl::TableChange>& changes, const SessionSettings& session,
                       bool is_copying) {
  std::vector<std::pair<ddl::Name, View>> views;
  for (const ddl::TableChange& change : changes) {
    const auto renamed =
        change.from && change.to && change.from != change.to ? registry_.find(*change.from) : nullptr;
    if (!renamed) continue;
    for (View& view : database_.views_bound_to(*renamed)) views.emplace_back(*change.from, std::move(view));
  }
  const bool only_drops =
      std::ranges::none_of(changes, [](const auto& change) { return change.to.has_value(); });
  std::size_t tables = 0;
  for (const ddl::TableChange& change : changes) {
    if (only_drops) commit_if_full(tables);
    apply(change, session, is_copying);
  }
  for (const auto& [table, view] : views) {
    if (!registry_.find(table) || view.statement.empty()) {
      sys::fail(
          "the view {} would go on reading {} under its new name; drop the view, run the same line, and "
          "create it again",
          view.name, table.text());
    }
    database_.run(view.statement);
  }
}

// To be called before the work on each table, with one counter.
void Schema::commit_if_full(std::size_t& tables) {
  if (++tables <= registry_.most_tables()) return;
  database_.run("COMMIT");
  database_.begin();
  tables = 1;
}

void Schema::refuse_unlogged_rows(const ddl::Statement& statement, const std::vector<ddl::Token>& tokens) {
  const bool drops_duplicates =
      tokens.size() > 2 && (tokens[1].is("IGNORE") || (tokens[1].is("ONLINE") && tokens[2].is("IGNORE")));
  if (!statement.moves_partition_rows && !drops_duplicates) return;
  for (const ddl::Mention& mention : statement.mentions) {
    const auto table = mention.role == ddl::Role::parent ? nullptr : registry_.find(mention.name);
    if (!table || !has_rows(database_, table->quoted)) continue;
    sys::fail("{} may take rows out of {}, and the binlog does not say which; {}",
              drops_duplicates ? "ALTER IGNORE" : "a change of partitions", table->text(), kByHand);
  }
}

// A table that has had no row yet may be unknown. It is created when the first one comes.
void Schema::apply(const ddl::TableChange& change, const SessionSettings& session, bool is_copying) {
  const auto before = change.from ? registry_.find(*change.from) : nullptr;
  if (!before) {
    if (change.after) create(change.after, new_provenance(), is_copying ? Arrival::copied : Arrival::created);
    if (!change.after && is_copying && change.to)
      sys::fail("cannot create {}: {}", change.to->text(), change.doubt);
  } else if (!change.to) {
    if (is_replicated_({change.from->db, change.from->name}))
      database_.run("DROP TABLE IF EXISTS " + before->quoted);
    registry_.erase(*change.from);
  } else if (change.after) {
    alter(*before, change, session);
  } else {
    sys::fail("cannot follow {}: {}; {}", before->text(), change.doubt, kByHand);
  }
}

void Schema::create(std::shared_ptr<const ddl::Table> table, TableProvenance provenance, Arrival arrival) {
  refuse_history(*table);
  provenance.is_hashed = must_hash(*table, nullptr);
  const ddl::Name stored = stored_name_of(table->name, provenance.is_hashed, database_.traits());
  provenance.is_adopted = exists(stored);
  const auto layout = std::make_shared<const TableLayout>(std::move(table), provenance, database_.traits());
  if (!provenance.is_adopted) {
    create_table(database_, *layout);
    if (arrival != Arrival::copied) create_indexes(database_, *layout);
  } else if (const auto owner = registry_.owner_of(stored)) {
    sys::fail("{} on the target belongs to the task {}; drop it, or use --rename", layout->text(),
              owner->task);
  } else if (arrival != Arrival::first_seen && has_rows(database_, layout->quoted)) {
    sys::fail("{} has rows on the target that this task did not put there; empty or drop it, or use --rename",
              layout->text());
  } else {
    check_adopted(*layout);
  }
  registry_.put(layout);
}

void Schema::alter(const TableLayout& before, const ddl::TableChange& change,
                   const SessionSettings& session) {
  refuse_history(*change.after);
  TableProvenance provenance = before.provenance;
  check_names(*change.after);
  if (change.from != change.to) provenance.is_hashed = must_hash(*change.after, &before);
  const auto after = std::make_shared<const TableLayout>(change.after, provenance, database_.traits());
  if (after->stored_name != before.stored_name) database_.rename_table(before, *after);
  const Migration plan(before, *after, change.origins, database_.traits());
  migrate(database_, plan, ValueMapper(database_.traits(), mappings_), session);
  registry_.erase(*change.from);
  registry_.put(after);
}

bool Schema::must_hash(const ddl::Table& table, const TableLayout* moving) {
  check_names(table);
  const ddl::Name stored = stored_name_of(table.name, false, database_.traits());
  const auto owner = exists(stored) ? registry_.owner_of(stored) : std::nullopt;
  if (!owner || owner->table == table.name || (moving != nullptr && owner->table == moving->source->name))
    return false;
  if (mappings_.name == MappingOptions::Choice::hash) return true;
  sys::fail("the names {} and {} collide in {}; use {}, or --rename in a new task", table.name.quoted(),
            owner->table.quoted(), database_.traits().product, MappingOptions::offer(&MappingOptions::name));
}

void Schema::check_names(const ddl::Table& table) const {
  const DatabaseTraits& traits = database_.traits();
  const auto check = [&](NameKind kind, std::string_view what, const std::string& name) {
    if (traits.allows_name(kind, name) || mappings_.name == MappingOptions::Choice::hash) return;
    sys::fail("{}: the {} name {} is reserved or too long in {}; use {}", table.name.text(), what, name,
              traits.product, MappingOptions::offer(&MappingOptions::name));
  };
  if (table.name.db == "millrace")
    sys::fail("{}: the database millrace holds the positions; use another name", table.name.text());
  check(NameKind::database, "database", table.name.db);
  check(NameKind::table, "table", table.name.name);
  for (const ddl::Column& column : table.columns) check(NameKind::column, "column", column.name);
}

// Any other type might round or reinterpret a value.
void Schema::check_columns(const TableLayout& layout) {
  const std::vector<StoredColumn> columns = database_.columns_of(layout.stored_name);
  for (const FieldLayout& field : layout.fields) {
    const auto found = std::ranges::find(columns, field.name, &StoredColumn::name);
    if (found != columns.end() && sys::equal_ignoring_case(found->sql_type, field.sql_type)) continue;
    sys::fail("{} on the target needs a column {} {}", layout.text(), field.quoted,
              field.sql_type.empty() ? "without a type" : "of type " + field.sql_type);
  }
}

void Schema::check_adopted(const TableLayout& layout) {
  check_columns(layout);
  const std::string flaw = database_.incompatibility_of(layout);
  if (!flaw.empty())
    sys::fail("{} on the target {}, so its rows would differ from the source's; change or drop it",
              layout.text(), flaw);
  const auto holds_key = [&](const std::vector<std::string>& names) {
    return std::ranges::all_of(
        layout.key, [&](std::size_t i) { return std::ranges::count(names, layout.fields[i].name) > 0; });
  };
  if (!layout.key.empty() && std::ranges::none_of(database_.unique_keys(layout), holds_key))
    sys::fail("{} on the target needs a primary or unique key on {}", layout.text(), layout.list(layout.key));
}

void Schema::require_only_own_rows(const TableLayout& table) {
  const RowStore counted = database_.query({"SELECT count(*) FROM " + table.quoted});
  const auto found = sys::to_number<std::uint64_t>(counted.rows().at(0)[0].text()).value();
  const std::uint64_t own = registry_.copied_rows(table.source->name);
  if (found == 0 || found == own) return;
  sys::fail(
      "{} has rows on the target that this task did not put there: it holds {}, and the interrupted copy "
      "wrote {}; save what you need, and empty or drop it",
      table.text(), found, own);
}

void Schema::undo_copy() {
  std::size_t tables = 0;
  for (const auto& [name, table] : registry_.tables()) {
    commit_if_full(tables);
    if (exists(table->stored_name)) require_only_own_rows(*table);
  }
  for (const auto& [name, table] : TableRegistry::Tables(registry_.tables())) {
    commit_if_full(tables);
    if (!table->provenance.is_adopted) {
      database_.run("DROP TABLE IF EXISTS " + table->quoted);
    } else if (exists(table->stored_name)) {
      database_.truncate(*table);
    }
    registry_.erase(name);
    registry_.catalog().erase(name);
  }
}

void Schema::finish_copy() {
  std::size_t tables = 0;
  for (const auto& [name, table] : registry_.tables()) {
    commit_if_full(tables);
    create_indexes(database_, *table);
  }
}

std::shared_ptr<const TableLayout> Schema::layout_for(const changes::DescribedTable& described,
                                                      const changes::Start& stream) {
  const ddl::Name name{described.name.db, described.name.table};
  const auto known = registry_.find(name);
  const bool is_defined = !described.definition.empty();
  const auto table = std::make_shared<const ddl::Table>(
      is_defined ? definition_of(described, stream, mappings_.renames) : infer_definition(described));
  if (known && TableBinding::mismatch(described, *known).empty() &&
      (!is_defined || (!known->provenance.is_inferred && outline_of(*table) == outline_of(*known->source)))) {
    return known;
  }
  registry_.catalog().put(name, {table, ""});
  TableProvenance provenance = known ? known->provenance : new_provenance();
  provenance.is_inferred = !is_defined;
  if (known) {
    // DDL was skipped, so the user must have changed the table.
    const auto layout = std::make_shared<const TableLayout>(table, provenance, database_.traits());
    check_columns(*layout);
    registry_.put(layout);
  } else {
    create(table, provenance, Arrival::first_seen);
  }
  const std::string mismatch = TableBinding::mismatch(described, *registry_.find(name));
  if (!mismatch.empty()) sys::fail("the definition of {} does not fit its rows: {}", name.text(), mismatch);
  return registry_.find(name);
}

}  // namespace millrace::sink::rel

#include "binlog/schema/schema_tracker.hpp"

#include <algorithm>

#include "binlog/mask/alterations.hpp"
#include "binlog/mask/copied.hpp"
#include "binlog/mask/declarations.hpp"
#include "binlog/mask/selected.hpp"
#include "binlog/schema/describe.hpp"
#include "binlog/schema/logged_text.hpp"
#include "binlog/schema/schema_event.hpp"
#include "ddl/token_cursor.hpp"
#include "source/stop.hpp"
#include "sys/text/text.hpp"
#include "sys/time/clock.hpp"

namespace millrace::binlog::schema {
namespace {

using ddl::Name;
using mysql::Position;

constexpr sys::Duration kNoteInterval = std::chrono::seconds(1);

// Starts the reason given for a table that changed outside the log. Other histories have missed that change
// too.
constexpr std::string_view kChangedUnseen = "it has changed without a statement in the log: ";

constexpr std::string_view kFilesAdvice =
    "Files have no server to copy the table from, so read from the server, or leave the table out with "
    "--exclude";
constexpr std::string_view kMayBeOutdated =
    "a statement before the start changes it, and the schema file seems to be older than that";

std::string text_of(const source::Filter& filter) {
  std::vector<std::string> words;
  for (const std::string& glob : filter.include()) words.push_back("+" + sys::shell_quote(glob));
  for (const std::string& glob : filter.exclude()) words.push_back("-" + sys::shell_quote(glob));
  std::sort(words.begin(), words.end());
  return sys::join(words, " ");
}

bool knows_charsets(const TableMap& map, const ddl::Table& table) {
  return map.has_charsets ||
         std::none_of(table.columns.begin(), table.columns.end(), [](const ddl::Column& column) {
           return column.is_text() && column.encoding.charset.empty();
         });
}

ddl::Table with_inexact_labels(ddl::Table table) {
  for (ddl::Column& column : table.columns) {
    column.labels_exact &= std::all_of(column.labels.begin(), column.labels.end(), ddl::is_ascii);
  }
  return table;
}

bool has_exact_details(const ddl::Table& table) {
  return std::all_of(table.columns.begin(), table.columns.end(), [](const ddl::Column& column) {
    return column.labels_exact &&
           (!column.encoding.charset.empty() || !(column.is_text() || column.has_labels()));
  });
}

// Copies into `catalog` the definitions that `other`, which holds at the same position, knows better. Returns
// whether there were any.
bool adopt_better_definitions(ddl::Catalog& catalog, const ddl::Catalog& other) {
  bool has_learnt = false;
  for (const auto& [db, encoding] : other.databases()) {
    const auto own = catalog.databases().find(db);
    if (own != catalog.databases().end() && (!own->second.charset.empty() || encoding.charset.empty()))
      continue;
    catalog.put_database(db, encoding);
    has_learnt = true;
  }
  for (const auto& [name, entry] : other.tables()) {
    const auto own = catalog.find(name);
    const bool is_better =
        entry.table && (!own || (!has_exact_details(*own) && has_exact_details(*entry.table)));
    if (!is_better && catalog.tables().contains(name)) continue;
    catalog.put(name, entry);
    has_learnt = true;
  }
  return has_learnt;
}

}  // namespace

SchemaTracker::SchemaTracker(StatementFilter policy, const Options& options)
    : statement_filter_(std::move(policy)),
      unlogged_writes_(statement_filter_.filter(), options.source),
      rules_(options.rules),
      store_(options.state_directory),
      catalog_(empty_catalog()) {
  origin_.filter = text_of(statement_filter_.filter());
  if (options.source) origin_.address = live_.emplace(*options.source).address();
  if (!options.schema_file.empty()) file_.emplace(options.schema_file);
}

ddl::Catalog SchemaTracker::empty_catalog() {
  return ddl::Catalog([this](const Name& name) { return origin_.is_complete && is_wanted(name); });
}

bool SchemaTracker::is_wanted(const Name& name) const {
  return name.table.empty() ? statement_filter_.filter().accepts_some_of(name.db)
                            : statement_filter_.accepts(name);
}

void SchemaTracker::capture_now() {
  captured_at_ = live_->schema_now([this](const Name& name) { return is_wanted(name); }, catalog_);
  origin_.is_complete = true;
}

void SchemaTracker::capture(const Position& position, const ddl::Catalog& copied) {
  origin_.is_complete = true;
  adopt_better_definitions(catalog_, copied);
  for (const auto& [name, entry] : catalog_.tables()) {
    if (entry.table) statement_filter_.check_table(*entry.table);
  }
  if (file_) origin_.schema_file = file_->fingerprint();
  captured_at_ = position;
  start_new_history(position);
}

void SchemaTracker::copy_with(source::Copier& copier, std::function<std::string()> why_no_copy) {
  copier_ = &copier;
  why_no_copy_ = std::move(why_no_copy);
}

// Even a complete history may lack tables, which the user was not allowed to see when it was begun.
source::TableDefinitions SchemaTracker::tables_at(const Position& position) {
  if (captured_at_ != position) {
    std::set<Name> unlisted;
    for (const Name& name : live_->tables_now([this](const Name& each) { return is_wanted(each); })) {
      if (!catalog_.tables().contains(name)) unlisted.insert({name, {name.db, ""}});
    }
    const auto wanted = [&](const Name& name) {
      return origin_.is_complete ? unlisted.contains(name) : is_wanted(name) && !catalog_.find(name);
    };
    if (!origin_.is_complete || !unlisted.empty()) {
      const bool has_learnt = adopt_better_definitions(catalog_, live_->schema_at(position, wanted));
      if (!std::exchange(origin_.is_complete, true) || has_learnt) start_new_history(position);
    }
  }
  source::TableDefinitions tables;
  for (const auto& [name, entry] : catalog_.tables()) {
    if (!is_wanted(name)) continue;
    if (entry.table) statement_filter_.check_table(*entry.table);
    tables.emplace(name, entry.table);
  }
  return tables;
}

void SchemaTracker::adopt(std::span<const changes::SharedDefinition> tables, const Position& position) {
  bool has_learnt = false;
  for (const changes::SharedDefinition& table : tables) {
    const auto known = catalog_.find(table->name);
    has_learnt |= !known || *known != *table;
    catalog_.put(table->name, {table, ""});
    unrecoverable_.erase(table->name);
  }
  if (has_learnt) start_new_history(position);
}

void SchemaTracker::prepare_copy(const UnloggedChange& change, source::SchemaEvent& event) {
  const std::string advice = why_no_copy_ ? why_no_copy_() : std::string(kFilesAdvice);
  if (!advice.empty()) sys::fail("{}. {}", change.what(), advice);
  try {
    copier_->activate();
  } catch (const sys::SystemError&) {
    throw;
  } catch (const sys::Error& error) {
    sys::fail("{}, and a new copy cannot begin: {}", change.what(), error.what());
  }
  event.loss = change.what();
  event.written = change.written;
  event.writes_any_table = change.writes_any_table;
}

void SchemaTracker::note_unlogged(const UnloggedChange& change) {
  source::SchemaEvent event;
  prepare_copy(change, event);
  copier_->take(std::move(event));
}

void SchemaTracker::skipped(const LoggedStatement& statement) {
  if (skipped_) {
    skipped_->push_back(statement);
  } else {
    apply(statement);
  }
}

// Statements before the start define the tables that they create, and the schema file defines the rest. But
// the same file may be given again with a later start, so a table that those statements would change is not
// taken from it.
void SchemaTracker::begin_files() {
  const std::vector<LoggedStatement> earlier = *std::exchange(skipped_, std::nullopt);
  for (const LoggedStatement& statement : earlier) apply(statement);
  const ddl::Catalog logged = catalog_;
  ddl::Catalog proven;
  for (const auto& [db, encoding] : logged.databases()) proven.put_database(db, encoding);
  if (!take_schema_file(proven)) return;
  for (const Name& name : outdated_tables(catalog_, earlier, dialect_)) {
    const auto table = logged.find(name);
    catalog_.put(name, {table, table ? "" : std::string(kMayBeOutdated)});
  }
}

void SchemaTracker::begin(const Position& start, const mysql::ServerVersion& server) {
  if (!live_) {
    dialect_ = dialect_of(server);
    return begin_files();
  }
  const LiveSchemaReader::ServerSettings& settings = live_->settings();
  dialect_ = settings.dialect;
  needs_store_ = !settings.has_full_metadata;
  if (read_first_copy_) capture(start, read_first_copy_(start));
  ddl::Catalog proven;
  bool is_stored = recorded_.has_value();
  if (captured_at_) {
    live_->scan(*captured_at_, start, [&](const LoggedStatement& statement, const Position& after) {
      apply(with_unlogged_settings(statement, after));
      captured_at_ = after;
    });
    proven = catalog_;
  } else {
    with_store([&] { is_stored = resume(start); });
  }
  if (needs_store_ && !origin_.is_complete) {
    proven = live_->schema_at(start, [this](const Name& name) { return is_wanted(name); });
    adopt_better_definitions(catalog_, proven);
    origin_.is_complete = true;
    is_stored = false;
  }
  if (take_schema_file(proven)) is_stored = false;
  for (const auto& [name, entry] : catalog_.tables()) {
    if (entry.table) statement_filter_.check_table(*entry.table);
  }
  if (!is_stored) start_new_history(start);
  with_store([&] {
    store_.compact(settings.oldest, origin_.address,
                   [&](const Position& reach) { return live_->continues(reach); });
  });
}

// Returns whether this run now extends a stored history. A history with another filter only supplies
// definitions.
bool SchemaTracker::resume(const Position& start) {
  std::vector<HistoryStore::StoredHistory> stored = store_.load(start);
  std::erase_if(stored,
                [&](const HistoryStore::StoredHistory& each) { return !each.history.leads_to(start); });
  const auto rank = [&](const SchemaHistory& history) {
    const Position& nearest = history.reach.contains(start) ? history.start() : history.reach;
    return std::tuple(history.origin.filter == origin_.filter, history.reach.contains(start), nearest.point);
  };
  const HistoryStore::StoredHistory* best = nullptr;
  for (const HistoryStore::StoredHistory& each : stored) {
    if (best == nullptr || !(rank(each.history) < rank(best->history))) best = &each;
  }
  return best != nullptr && resume_from(*best, start);
}

bool SchemaTracker::resume_from(const HistoryStore::StoredHistory& stored, const Position& start) {
  const SchemaHistory& history = stored.history;
  const bool is_covered = history.reach.contains(start);
  // The history is optional here, and scanning the log from its end to the start would take too long.
  if (!needs_store_ && !is_covered && history.reach.point.file != start.point.file) return false;
  const bool is_ours = history.origin.filter == origin_.filter;
  origin_.is_complete = is_ours && history.origin.is_complete;
  origin_.schema_file = history.origin.schema_file;
  catalog_ = empty_catalog();
  history.restore(start, dialect_, catalog_);
  bool has_changed = false;
  try {
    live_->scan(history.reach, start, [&](const LoggedStatement& statement, const Position& after) {
      has_changed |= !apply(with_unlogged_settings(statement, after)).empty();
    });
  } catch (const sys::Error& error) {
    if (is_connection_lost(error) || source::stop_requested()) throw;
    // The log between the history's end and the start is purged, or is another log.
    catalog_ = empty_catalog();
    origin_.is_complete = false;
    return false;
  }
  if (!is_ours || has_changed || (!is_covered && history.reach.point.file != start.point.file)) return false;
  store_.resume(stored.path);
  recorded_ = start;
  return true;
}

// A schema file describes one start position, so it is not applied again when the same line resumes later.
bool SchemaTracker::take_schema_file(const ddl::Catalog& proven) {
  if (!file_ || origin_.schema_file == file_->fingerprint()) return false;
  const ddl::Catalog given = file_->interpret(dialect_);
  for (const auto& [db, encoding] : given.databases()) {
    if (!proven.databases().contains(db) || proven.databases().at(db).charset.empty())
      catalog_.put_database(db, encoding);
  }
  const ddl::Catalog known = catalog_;
  for (const auto& [name, entry] : known.tables()) {
    const auto unplaced = statement_filter_.accepts(name) ? file_->claim(name) : std::nullopt;
    if (unplaced && !proven.find(name)) catalog_.put(name, *unplaced);
  }
  for (const auto& [name, entry] : given.tables()) {
    if (!proven.find(name)) catalog_.put(name, entry);
  }
  origin_.schema_file = file_->fingerprint();
  return true;
}

void SchemaTracker::take_unplaced_table(const Name& name, const Position& position) {
  if (!file_ || !statement_filter_.accepts(name) || catalog_.tables().contains(name)) return;
  if (const auto entry = file_->claim(name)) {
    catalog_.put(name, *entry);
    start_new_history(position);
  }
}

// Looks in the other stored histories, and then on the server, for a table whose definition is unknown or
// inexact.
void SchemaTracker::recover(const Name& name, const Position& position) {
  if (!live_ || !unrecoverable_.insert(name).second) return;
  bool has_learnt = false;
  // Another history may mark as unknown a table that we know not to exist. Copying that mark would make a
  // later CREATE TABLE IF NOT EXISTS unusable.
  const auto learn = [&](ddl::Catalog other) {
    for (const ddl::Catalog all = other; const auto& [each, entry] : all.tables()) {
      if (!entry.table && each != name) other.erase(each);
    }
    has_learnt |= adopt_better_definitions(catalog_, other);
  };
  with_store([&] {
    for (const auto& [path, history] : store_.load(position)) {
      if (!history.leads_to(position) || !history.reach.contains(position)) continue;
      ddl::Catalog other;
      history.restore(position, dialect_, other);
      for (const auto& [each, entry] : catalog_.tables()) {
        if (entry.doubt.starts_with(kChangedUnseen)) other.erase(each);
      }
      learn(std::move(other));
    }
  });
  if (const auto table = catalog_.find(name); !table || !has_exact_details(*table)) {
    const auto wanted = [&](const Name& each) {
      const auto known = catalog_.find(each);
      return each == name || each == Name{name.db, ""} ||
             (is_wanted(each) && !(known && has_exact_details(*known)));
    };
    learn(live_->schema_at(position, wanted));
  }
  if (has_learnt) start_new_history(position);
}

// Says why the map cannot be completed from the catalog, or returns an empty string.
std::string SchemaTracker::why_incomplete(const TableMap& map, const Name& name) const {
  const auto found = catalog_.tables().find(name);
  if (found == catalog_.tables().end())
    return "no schema history covers it, and the source does not show it to this user";
  return found->second.table ? missing_detail(map, *found->second.table) : found->second.doubt;
}

std::optional<changes::Table> SchemaTracker::describe(const TableMap& map, const Position& before) {
  const changes::TableName& logged = map.table.name;
  const Name name =
      dialect_.lower_case_names ? Name{ddl::lower_case(logged.db), ddl::lower_case(logged.table)} : logged;
  take_unplaced_table(name, before);
  if (!map.is_full()) {
    needs_store_ = live_.has_value();
    if (!why_incomplete(map, name).empty()) recover(name, before);
    if (!recorded_) start_new_history(before);
  }
  const auto table = catalog_.find(name);
  const std::string conflict = table ? contradiction(map, *table) : "";
  if (table && conflict.empty() && (map.is_full() || !live_ || knows_charsets(map, *table))) {
    statement_filter_.check_table(*table);
    changes::Table whole = complete(map, *table);
    whole.name = logged;
    return whole;
  }
  if (!map.is_full() &&
      (live_ || (file_ && (!conflict.empty() || why_incomplete(map, name) == kMayBeOutdated)))) {
    const std::string cause = fmt::format("the columns of {} are not known here: {}", logged.text(),
                                          conflict.empty() ? why_incomplete(map, name) : conflict);
    if (copier_ == nullptr || !why_no_copy_().empty()) {
      sys::fail(
          "{}. Give its definition as of the stream's start with --schema FILE (from mysqldump --no-data), "
          "or set binlog_row_metadata=FULL on the source and start after that",
          cause);
    }
    // The planner must know of the table, even if the source no longer lists it.
    if (!catalog_.tables().contains(name)) catalog_.put(name, {nullptr, why_incomplete(map, name)});
    note_unlogged(UnloggedChange(cause, {name}));
    return std::nullopt;
  }
  if (table) {
    catalog_.put(name, {nullptr, std::string(kChangedUnseen) + conflict});
    start_new_history(before);
  }
  return map.table;
}

// Adds to a statement's session the settings that affect its meaning but are not logged, as far as they can
// be found out.
LoggedStatement SchemaTracker::with_unlogged_settings(LoggedStatement statement, const Position& after) {
  auto& session = statement.record.session;
  if (dialect_.lower_case_names) session.emplace_back("lower_case_table_names", "1");
  if (live_ && dialect_.mariadb && dialect_.version < 101000) {
    session.emplace_back("explicit_defaults_for_timestamp",
                         dialect_.explicit_defaults_for_timestamp ? "1" : "0");
  }
  const ddl::SessionContext context = context_of(statement, dialect_);
  const ddl::Statement parsed = ddl::classify(statement.record.sql, context.db, context.dialect);
  if (parsed.kind != ddl::StatementKind::create_table || parsed.temporary ||
      !parsed.names(ddl::MentionRole::like).empty())
    return statement;
  const Name& name = parsed.mentions.front().name;
  if (!statement_filter_.accepts(name)) return statement;
  const ddl::NamedOptions named = ddl::named_options(statement.record.sql, context);
  if (const auto db = catalog_.databases().find(name.db);
      !named.encoding && db != catalog_.databases().end()) {
    const auto& [charset, collation] = db->second;
    if (!charset.empty()) session.emplace_back("character_set_database", charset);
    if (!collation.empty()) session.emplace_back("collation_database", collation);
  }
  if (const std::string engine = live_ && !named.engine ? live_->engine_at(after, name) : "";
      !engine.empty() && engine != "InnoDB") {
    session.emplace_back("default_storage_engine", engine);
  }
  return statement;
}

void SchemaTracker::check_query(std::string_view query, const changes::Table& table) {
  if (!rules_.empty()) mask::check_copied_columns(rules_, query, dialect_.plain(), table);
}

bool SchemaTracker::note_excluded_write(const changes::TableName& name) {
  try {
    unlogged_writes_.check_table(name, catalog_, dialect_);
    return false;
  } catch (const UnloggedChange& change) {
    note_unlogged(change);
    return true;
  }
}

// If the logged CREATE TABLE may misprint a label or default, returns the statement with the source's own
// definition.
std::optional<LoggedStatement> SchemaTracker::with_exact_text(const LoggedStatement& statement,
                                                              const Position& after) {
  const ddl::SessionContext context = context_of(statement, dialect_);
  const ddl::Statement parsed = ddl::classify(statement.record.sql, context.db, context.dialect);
  if (parsed.kind != ddl::StatementKind::create_table || parsed.temporary || !statement_filter_.passes_ddl())
    return std::nullopt;
  const Name& name = parsed.mentions.front().name;
  const auto db = catalog_.databases().find(name.db);
  const std::string column =
      misprinted_column(statement, context, db == catalog_.databases().end() ? ddl::Encoding{} : db->second);
  if (column.empty() || !statement_filter_.accepts(name)) return std::nullopt;
  std::optional<std::string> sql = live_ ? live_->definition_at(after, name) : std::nullopt;
  if (!sql) {
    fail_unlogged(
        "the server logged its own CREATE TABLE for {}, which may misprint a label or the default of column "
        "{} (it has '?' for any character of four bytes), and no source shows that table unchanged to this "
        "user",
        name.text(), column);
  }
  if (parsed.or_replace) sql->insert(std::string_view("CREATE").size(), " OR REPLACE");
  return restated(statement, name.db, std::move(*sql));
}

// Returns the statement's record for the stream, if it has one.
std::optional<changes::Ddl> SchemaTracker::admit(const LoggedStatement& statement, const Position& before) {
  const ddl::SessionContext context = context_of(statement, dialect_);
  const auto mentions = ddl::classify(statement.record.sql, context.db, context.dialect).mentions;
  for (const ddl::Mention& mention : mentions) {
    if (mention.role == ddl::MentionRole::subject || mention.role == ddl::MentionRole::like)
      take_unplaced_table(mention.name, before);
    const bool is_model = mention.role == ddl::MentionRole::like && !catalog_.find(mention.name);
    if (is_model && !statement_filter_.accepts(mention.name) &&
        statement_filter_.accepts(mentions.front().name))
      recover(mention.name, before);
  }
  auto admitted = statement_filter_.admit(statement.record, context.dialect, catalog_);
  unlogged_writes_.check_statement(statement.record.sql, context, catalog_);
  if (admitted && !obeys_rules(statement, context)) admitted.reset();
  if (admitted) add_changes(*admitted, context, catalog_);
  return admitted;
}

bool SchemaTracker::follow(const LoggedStatement& logged, const Position& before, const Position& after,
                           source::Stage& output) {
  source::SchemaEvent event;
  std::optional<LoggedStatement> exact;
  std::optional<LoggedStatement> statement;
  try {
    exact = with_exact_text(logged, after);
    statement = with_unlogged_settings(exact ? *exact : logged, after);
    event.record = admit(*statement, before);
  } catch (const UnloggedChange& change) {
    prepare_copy(change, event);
    if (!statement) statement = with_unlogged_settings(logged, after);
  }
  const ddl::SessionContext context = context_of(*statement, dialect_);
  std::vector<ddl::TableChange> changes;
  std::vector<SchemaEntry> entries = apply(*statement, exact.has_value(), &changes);
  if (!rules_.empty()) check_selected(*statement, context);
  for (const SchemaEntry& entry : entries) {
    if (const auto table = catalog_.find(entry.name)) statement_filter_.check_table(*table);
  }
  if (!entries.empty()) record({after, std::move(entries)});
  if (copier_ == nullptr || !copier_->is_active()) {
    if (event.record) output.ddl(*event.record);
    return event.record.has_value();
  }
  describe_event(event, statement->record, context, changes);
  // The copier may leave the statement out, and a new copy must not reveal a column that it has renamed.
  const auto is_copied = [&](const ddl::TableChange& change) { return change.to && is_wanted(*change.to); };
  if (!rules_.empty() && std::ranges::any_of(changes, is_copied))
    mask::redeclare(statement->record.sql, context.db, context.dialect, rules_);
  return copier_->take(std::move(event));
}

// Whether the rules for hidden columns let a statement pass.
bool SchemaTracker::obeys_rules(const LoggedStatement& statement, const ddl::SessionContext& context) {
  return rules_.empty() || mask::admit_alteration(
                               rules_, statement, context, catalog_,
                               [this](const Name& name) { return live_ ? live_->table_now(name) : nullptr; });
}

void SchemaTracker::check_selected(const LoggedStatement& statement,
                                   const ddl::SessionContext& context) const {
  const ddl::Statement parsed = ddl::classify(statement.record.sql, context.db, context.dialect);
  if (parsed.kind != ddl::StatementKind::create_table ||
      !statement_filter_.accepts(parsed.mentions.front().name))
    return;
  const auto table = catalog_.find(parsed.mentions.front().name);
  if (table && stands_for_query(statement, context, *table)) {
    mask::check_selected(rules_, *table, statement, context, catalog_);
  }
}

std::vector<SchemaEntry> SchemaTracker::apply(const LoggedStatement& statement, bool is_exact,
                                              std::vector<ddl::TableChange>* changes) {
  ddl::SessionContext context = context_of(statement, dialect_);
  context.printed_by_server &= !is_exact;
  const ddl::Statement parsed = ddl::classify(statement.record.sql, context.db, context.dialect);
  unlogged_writes_.note(parsed, statement.record.sql, context);
  if (!live_) doubt_other_spellings(catalog_, parsed);
  std::set<Name> names;
  for (const ddl::TableChange& change : catalog_.apply(statement.record.sql, context)) {
    if (change.from) names.insert(*change.from);
    if (change.to) names.insert(*change.to);
    if (changes != nullptr) changes->push_back(change);
  }
  if (parsed.object() == ddl::ObjectKind::database) {
    names.insert(parsed.subjects().front());
  }
  const bool is_faithful = has_faithful_strings(statement.record);
  std::vector<SchemaEntry> entries;
  for (const Name& name : names) {
    if (const auto table = catalog_.find(name); table && !is_faithful)
      catalog_.put(with_inexact_labels(*table));
    unrecoverable_.erase(name);
    entries.push_back(entry_for(name, catalog_));
  }
  return entries;
}

void SchemaTracker::note_position(const Position& position, bool is_last) {
  if (!recorded_) return;
  const bool is_new_file =
      position.point.file != recorded_->point.file || position.file_created != recorded_->file_created;
  if (is_new_file || !position.is_same_server(*recorded_)) record({position, {}});
  const sys::Time now = sys::now();
  if (!recorded_ || (now < next_note_ && !is_last)) return;
  next_note_ = now + kNoteInterval;
  with_store([&] { store_.advance(position); });
}

// Starts a new stored history, because the catalog now holds knowledge that the current one lacks.
void SchemaTracker::start_new_history(const Position& position) {
  with_store([&] {
    store_.create({origin_, {{position, all_entries(catalog_)}}, position});
    recorded_ = position;
  });
}

void SchemaTracker::record(const SchemaVersion& version) {
  if (!recorded_) return;
  with_store([&] {
    const bool is_appended = version.position.is_same_server(*recorded_) && store_.append(version);
    recorded_ = version.position;
    if (!is_appended) start_new_history(version.position);
  });
}

void SchemaTracker::with_store(const std::function<void()>& action) {
  if (!live_) return;
  try {
    action();
  } catch (const sys::SystemError& error) {
    recorded_.reset();
    if (needs_store_)
      sys::fail("cannot keep the schema history: {}; name another place with --state DIR", error.what());
  } catch (const sys::Error& error) {
    if (needs_store_ || is_connection_lost(error)) throw;
    recorded_.reset();
  }
}

}  // namespace millrace::binlog::schema

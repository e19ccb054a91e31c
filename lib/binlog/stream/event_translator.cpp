#include "binlog/stream/event_translator.hpp"

#include <algorithm>

#include "binlog/events/query.hpp"
#include "binlog/events/rows.hpp"
#include "mysql/system_zone.hpp"

namespace millrace::binlog {
namespace {

bool is_query(const Event& event) {
  return event.type == EventType::query || event.type == EventType::compressed_query ||
         event.type == EventType::execute_load_query;
}

[[noreturn]] void refuse(const Event& event) {
  switch (event.type) {
    case EventType::incident:
      sys::fail("an INCIDENT event says that the source failed to log some changes; take a new snapshot");
    case EventType::start_encryption:
      sys::fail("the file is encrypted; read it through its server");
    default:
      sys::fail("an event of type {} is unknown, and is not marked as ignorable",
                static_cast<unsigned>(event.type));
  }
}

void explain_system_zone(changes::Writer::Ddl& record, const std::string& zone) {
  const auto used = std::ranges::find_if(record.session, [](const auto& variable) {
    return variable.first == "time_zone" && variable.second == "SYSTEM";
  });
  if (used == record.session.end() || zone.empty()) return;
  if (mysql::is_offset(zone)) {
    used->second = zone;
  } else {
    record.session.emplace_back("system_time_zone", zone);
  }
}

}  // namespace

bool Selection::has_op(std::string_view op) const { return std::ranges::count(ops, op) > 0; }

Emitter::Emitter(const Selection& selection, Catalog& catalog, changes::Writer& writer)
    : selection_(selection),
      catalog_(catalog),
      writer_(writer),
      wants_op_{false, selection.has_op("insert"), selection.has_op("update"), selection.has_op("delete")} {}

Emitter::~Emitter() = default;

bool Emitter::write(Spool& events, const Context& context) {
  has_written_ = false;
  mapped_.clear();
  events.replay([this, &context](const Event& event) {
    try {
      take(event, context);
    } catch (const sys::SystemError&) {
      throw;
    } catch (const sys::Error& error) {
      sys::fail("{}:{}: {}", context.file, event.begin, error.what());
    }
  });
  return has_written_;
}

void Emitter::skip(Spool& events, const mysql::ServerVersion& server) {
  events.replay([&](const Event& event) {
    if (is_query(event)) catalog_.skipped(Query(event).statement(server));
  });
}

void Emitter::take(const Event& event, const Context& context) {
  if (event.type == EventType::table_map) return take_table_map(event, context);
  if (is_rows_event(event.type)) return take_rows(event);
  if (is_query(event)) return take_query(event, context);
  refuse(event);
}

void Emitter::take_table_map(const Event& event, const Context& context) {
  Bytes in(event.body);
  const std::uint64_t id = in.little(6);
  in.take(2);
  auto found = plans_.find(in.rest());
  if (found == plans_.end()) {
    Plan plan;
    if (const changes::TableName name = parse_table_name(in.rest()); !selection_.filter.accepts(name)) {
      catalog_.leave_out(name);
    } else {
      const TableMap map = parse_table_map(in.rest(), context.server);
      plan.decoder =
          std::make_unique<RowDecoder>(map, catalog_.describe(map, context.before), context.server);
    }
    found = plans_.emplace(in.rest(), std::move(plan)).first;
  }
  std::erase_if(mapped_, [id](const auto& entry) { return entry.first == id; });
  mapped_.emplace_back(id, &found->second);
}

void Emitter::take_rows(const Event& event) {
  const Rows rows(event);
  const auto found =
      std::ranges::find_if(mapped_, [&](const auto& entry) { return entry.first == rows.table_id; });
  if (found == mapped_.end()) {
    if (rows.images.empty()) return;  // Old servers end a statement with such an event.
    fail_damaged("no table map precedes its rows");
  }
  Plan& plan = *found->second;
  if (plan.decoder && wants_op_[static_cast<std::size_t>(rows.op)]) {
    if (!plan.is_announced) announce(plan);
    plan.decoder->write(rows, writer_);
    has_written_ = true;
  }
  if (rows.ends_statement) mapped_.clear();
}

void Emitter::announce(Plan& plan) {
  const changes::Table& table = plan.decoder->table();
  if (Plan* previous = std::exchange(announced_[table.name], &plan)) previous->is_announced = false;
  plan.is_announced = true;
  writer_.table(table);
}

void Emitter::take_query(const Event& event, const Context& context) {
  Statement statement = Query(event).statement(context.server);
  statement.follows_begin = context.had_begin;
  statement.made_rows = context.had_rows;
  statement.typed = context.typed_creation;
  explain_system_zone(statement.record, system_time_zone_);
  mapped_.clear();
  announced_.clear();
  plans_.clear();
  for (const changes::Writer::Ddl& record : catalog_.follow(statement, context.before, context.after)) {
    writer_.ddl(record);
    has_written_ = true;
  }
}

}  // namespace millrace::binlog

#include "binlog/stream/transaction_assembler.hpp"

#include <algorithm>

#include "binlog/events/byte_reader.hpp"
#include "binlog/events/query_event.hpp"
#include "binlog/events/row_decoder.hpp"
#include "binlog/input/peek_buffer.hpp"
#include "ddl/statement.hpp"
#include "sys/io/compression.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::binlog {
namespace {

// Presents the payload of a compressed transaction as an input.
class MemorySource final : public sys::Source {
 public:
  explicit MemorySource(std::string_view bytes) : rest_(bytes) {}
  const std::string& name() const override { return name_; }

  std::size_t read(std::span<char> into) override {
    const std::size_t size = rest_.copy(into.data(), into.size());
    rest_.remove_prefix(size);
    return size;
  }

 private:
  std::string_view rest_;
  std::string name_ = "a compressed transaction";
};

// The server writes the XID last, as X'..',X'..',N.
std::string xid_in(std::string_view statement) {
  return std::string(statement.substr(std::min(statement.find("X'"), statement.size())));
}

// Whether the event can be ignored because it changes no data. The last six types only accompany a statement,
// which is checked itself.
bool is_commentary(const Event& event) {
  using enum EventType;
  constexpr EventType kKnown[] = {
      ignorable, rows_query, annotate_rows, checkpoint,   transaction_context, view_change,
      intvar,    rand,       user_var,      append_block, begin_load_query,    delete_file};
  return std::ranges::count(kKnown, event.type) > 0 || (event.flags & Event::kIgnorable) != 0;
}

}  // namespace

EventOutcome TransactionAssembler::take(const Event& event) {
  using enum EventType;
  switch (event.type) {
    case table_map:
      return keep(event);
    case xid:
      open();
      return close(event, event.time);
    case gtid:
    case anonymous_gtid:
    case tagged_gtid:
    case domain_gtid:
      if (is_inside_transaction()) fail_damaged("a transaction begins inside another");
      open();
      gtid_.read(event);
      if (gtid_.stands_for_begin) state_ = State::begun;
      return EventOutcome::nothing;
    case query:
    case compressed_query:
      return take_query(event);
    case transaction_payload:
      return take_payload(event);
    case xa_prepare:
      return take_prepare(event);
    case rotate:
    case stop:
      return take_rotation(event);
    case format_description:
      server_ = server_of(event);
      position_.file_created = event.time;
      position_.server_id = event.server_id;
      return advance_past(event, EventOutcome::file_header);
    case previous_gtids:
    case gtid_list:
      position_.gtids.add(parse_earlier_gtids(event));
      return advance_past(event, EventOutcome::file_header);
    default:
      if (is_rows_event(event.type) || !is_commentary(event)) return keep(event);
      if (is_annotation(event) && std::exchange(has_creation_, false))
        typed_creation_ = annotation_text(event);
      if (keeps_queries_ && is_annotation(event) && state_ == State::begun) spool_.add(event);
      return is_inside_transaction() ? EventOutcome::nothing : advance_past(event, EventOutcome::advanced);
  }
}

// Unknown events are kept too, so that they stop the stream only if their transaction lies inside it.
EventOutcome TransactionAssembler::keep(const Event& event) {
  open();
  spool_.add(event);
  had_rows_ |= event.type == EventType::table_map;
  if (state_ == State::begun) return EventOutcome::nothing;
  if (event.type == EventType::table_map || is_rows_event(event.type)) {
    fail_damaged("it lies outside a transaction");
  }
  return close(event, event.time);
}

EventOutcome TransactionAssembler::advance_past(const Event& event, EventOutcome outcome) {
  if (!position_.gtids.series().empty() && !position_.gtids.marks().empty()) {
    sys::fail("the log has GTIDs of both MySQL and MariaDB, which no position can hold");
  }
  if (event.end != 0) position_.point.offset = event.end;
  return outcome;
}

EventOutcome TransactionAssembler::take_rotation(const Event& event) {
  if (event.type == EventType::stop) {
    const auto next = mysql::next_log_file(position_.point.file);
    if (!next) return advance_past(event, EventOutcome::advanced);
    enter_file(*next);
    return EventOutcome::advanced;
  }
  const std::string_view path = event.body.substr(std::min<std::size_t>(8, event.body.size()));
  const std::string name(path.substr(path.rfind('/') + 1));
  if (name.empty() || !sys::is_utf8(name)) fail_damaged("the name of the next file cannot be read");
  // The server announces each file that it starts to send.
  if (event.end == 0 && path == position_.point.file) return EventOutcome::nothing;
  enter_file(name);
  return EventOutcome::advanced;
}

void TransactionAssembler::enter_file(const std::string& name) {
  position_.point = {name, mysql::kFirstOffset};
  position_.file_created = 0;
  state_ = State::between;
}

void TransactionAssembler::inherit(const mysql::GtidSet& earlier) {
  mysql::GtidSet all = earlier;
  all.add(position_.gtids);
  position_.gtids = std::move(all);
}

EventOutcome TransactionAssembler::take_query(const Event& event) {
  const QueryEvent query(event);
  open();
  if (query.text() == "BEGIN") {
    state_ = State::begun;
    return EventOutcome::nothing;
  }
  if (query.text() == "COMMIT") return close(event, event.time);

  // The server itself generates the statements that matter here, and uses double quotes only around names.
  ddl::Dialect dialect = ddl::Dialect::of_server(server_.text);
  dialect.ansi_quotes = true;
  const ddl::Statement statement = ddl::classify(query.text(), "", dialect);
  switch (statement.kind) {
    case ddl::StatementKind::begin:
    case ddl::StatementKind::xa_start:
      state_ = State::begun;
      return EventOutcome::nothing;
    case ddl::StatementKind::xa_end:
      xid_ = xid_in(query.text());
      return EventOutcome::nothing;
    case ddl::StatementKind::xa_commit:
    case ddl::StatementKind::xa_rollback:
      return finish_xa(event, xid_in(query.text()), statement.kind == ddl::StatementKind::xa_commit);
    case ddl::StatementKind::rollback:
      spool_.roll_back_to(0);
      [[fallthrough]];
    case ddl::StatementKind::commit:
      return close(event, event.time);
    case ddl::StatementKind::savepoint:
      savepoints_[sys::to_lower(statement.savepoint)] = spool_.count();
      break;
    case ddl::StatementKind::rollback_to:
      spool_.roll_back_to(savepoint_named(statement.savepoint));
      break;
    case ddl::StatementKind::release_savepoint:
      break;
    default:
      if (!query.is_uncommitted_alter()) spool_.add(event);
      has_creation_ = statement.kind == ddl::StatementKind::create_table;
      if (has_creation_ && query.text().ends_with(" START TRANSACTION")) {
        state_ = State::begun;
      }
  }
  return state_ == State::begun ? EventOutcome::nothing : close(event, query.end_time());
}

// Servers do not log a savepoint that precedes all changes, so an unknown name means the transaction's start.
// They also ignore accents in names, which we do not, so an unknown name is ambiguous if any name is not
// ASCII.
std::uint64_t TransactionAssembler::savepoint_named(const std::string& name) const {
  if (const auto found = savepoints_.find(sys::to_lower(name)); found != savepoints_.end()) {
    return found->second;
  }
  if (!ddl::is_ascii(name) ||
      !std::ranges::all_of(savepoints_, [&](const auto& entry) { return ddl::is_ascii(entry.first); })) {
    sys::fail("ROLLBACK TO spells its savepoint otherwise than SAVEPOINT did");
  }
  return 0;
}

// The payload starts with fields (type, length, value) that end at type 0. Events without checksums follow.
EventOutcome TransactionAssembler::take_payload(const Event& event) {
  ByteReader header(event.body);
  while (header.packed() != 0) header.packed_string();
  MemorySource payload(header.rest());
  const auto content = sys::decompress(payload, sys::ZstdWindow::standard);
  PeekBuffer in(*content);
  EventOutcome outcome = EventOutcome::nothing;
  while (!in.peek(1).empty()) {
    const std::size_t size = event_size(in.peek(kHeaderSize));
    Event inner = parse_header(ByteReader(in.peek(size)).take(size));
    if (outcome != EventOutcome::nothing || inner.type == event.type)
      fail_damaged("its payload is not one transaction");
    inner.begin = event.begin;
    inner.end = event.end;
    outcome = take(inner);
    in.skip(size);
  }
  return outcome;
}

EventOutcome TransactionAssembler::take_prepare(const Event& event) {
  open();
  const bool is_one_phase = ByteReader(event.body).byte() != 0;
  if (!is_one_phase) {
    spool_.release_memory();
    prepared_.push_back({xid_, position_.point, std::exchange(spool_, EventSpool())});
  }
  return close(event, event.time);
}

EventOutcome TransactionAssembler::finish_xa(const Event& event, const std::string& xid, bool commits) {
  const auto found = std::ranges::find(prepared_, xid, &PreparedXa::xid);
  if (found != prepared_.end()) {
    if (commits) spool_ = std::move(found->events);
    committed_file_ = found->begin.file;
    prepared_.erase(found);
  } else if (!commits) {
    spool_.roll_back_to(0);
  } else if (xid != xid_) {
    unseen_xid_ = xid;
  }
  return close(event, event.time);
}

void TransactionAssembler::open() {
  if (is_inside_transaction()) return;
  state_ = State::single_statement;
  gtid_.kind = GtidEvent::Kind::anonymous;
  gtid_.commit_time = 0;
  spool_.clear();
  savepoints_.clear();
  xid_.clear();
  unseen_xid_.clear();
  committed_file_.clear();
  had_rows_ = false;
  has_creation_ = false;
  typed_creation_.clear();
}

EventOutcome TransactionAssembler::close(const Event& event, std::uint32_t time) {
  had_begin_ = std::exchange(state_, State::between) == State::begun;
  commit_time_ = gtid_.commit_time != 0 ? gtid_.commit_time : time;
  gtid_.add_to(position_.gtids);
  position_.anonymous = gtid_.kind == GtidEvent::Kind::anonymous;
  position_.xa = prepared_.empty() ? std::nullopt : std::optional(prepared_.front().begin);
  return advance_past(event, EventOutcome::transaction);
}

EventSpool& TransactionAssembler::committed(bool needs_rows) {
  if (needs_rows && !unseen_xid_.empty()) {
    sys::fail(
        "XA COMMIT {} commits rows that were prepared before the stream's start; start before its XA START, "
        "or take a new snapshot",
        unseen_xid_);
  }
  return spool_;
}

}  // namespace millrace::binlog

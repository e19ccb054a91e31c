// The change stream, and what is made of its records.

#include "changes/codec/json.hpp"
#include "changes/codec/reader.hpp"
#include "fuzz.hpp"
#include "mysql/position.hpp"
#include "mysql/position_kind.hpp"
#include "source/debezium.hpp"
#include "source/filter.hpp"
#include "streams.hpp"

namespace millrace::fuzz {
namespace {

using namespace changes;
using mysql::Position;
using source::Debezium;
using source::Filter;

[[maybe_unused]] const bool kKnowsBinlogs = (register_position_kind(mysql::binlog_position_kind()), true);

// A number may be spelled in another way, as 0 for -0.
bool is_same(const Value& a, const Value& b) {
  const bool is_number = a.kind() == Value::Kind::number || a.kind() == Value::Kind::ordinal;
  return is_number ? a.kind() == b.kind() : a == b;
}

// `again` gets every table, and every row as we would write it.
void write_and_read(const Record& record, RecordParser& again) {
  if (record.op == Op::table) again.parse(record.line);
  if (!record.is_row()) return;
  describe_key(record);
  std::string text;
  append_change(text, record);
  const std::size_t size = text.size();
  text.append(RecordParser::kPadding, ' ');
  require(accepts([&] { again.parse({text.data(), size}); }), "a row can be written and read again");
  const RecordBlock block = again.take_block();
  require(std::ranges::equal(block.records.back().before, record.before, is_same) &&
              std::ranges::equal(block.records.back().after, record.after, is_same),
          "a row keeps its values");
}

void follow(std::string_view text, Debezium& debezium) {
  debezium.continue_from(text, false);
  const StreamPosition whole(text);
  require(whole.relate_to(whole) != Relation::ahead, "a position is not ahead of itself");
  if (!Position::resembles(text)) return;
  const Position position = Position::parse(PositionParts::split(text).place);
  require(accepts([&] {
            require(Position::parse(position.text()).text() == position.text(), "a position keeps its text");
          }),
          "a position that was read can be written and read again");
  require(position.gtids.contains(position.gtids), "a set of GTIDs contains itself");
}

void convert(const Record& record, Debezium& debezium) {
  std::string out;
  if (record.op == Op::commit) follow(record.position, debezium);
  if (record.op == Op::ddl) debezium.append_schema_change(out, record, 0);
  if (record.op == Op::start) {
    follow(record.start->position, debezium);
    Filter(record.start->include, record.start->exclude).accepts("shop", "orders");
  }
  if (!record.is_row()) return;
  for (const Record& part : KeyedChanges(record)) {
    out.clear();
    debezium.append_event(out, part, 0);
    require(accepts([&] { Json::parse(out); }), "an event is JSON");
  }
}

}  // namespace

void exercise(std::string_view input) {
  test::Trickle source(std::string(input), 512);
  Reader reader(source);
  RecordParser again({});
  Debezium debezium;
  while (const auto block = reader.next()) {
    for (const Record& record : block->records) {
      write_and_read(record, again);
      accepts([&] { convert(record, debezium); });
    }
  }
}

}  // namespace millrace::fuzz

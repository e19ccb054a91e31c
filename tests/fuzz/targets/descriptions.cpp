// What row-sink reads besides rows: the notes of a check stream, a server's own CREATE TABLE, a stored plan
// of lanes, and the messages that it has sent to Kafka.

#include "changes/check_notes.hpp"
#include "changes/codec/json.hpp"
#include "fuzz.hpp"
#include "mysql/account_list.hpp"
#include "servers.hpp"
#include "sink/targets/kafka/message_encoder.hpp"
#include "sink/targets/mysql/copy/table_clauses.hpp"
#include "sink/targets/mysql/rows/lane_plan.hpp"

namespace millrace::fuzz {
namespace {

void read_check_notes(std::string_view line) {
  if (const auto notes = changes::CheckNotes::of(line))
    mysql::AccountList::decode(notes->accounts.empty() ? line : notes->accounts).encode();
}

void read_check_result(std::string_view line) {
  const std::string written = changes::CheckResult::of(line).line();
  require(accepts([&] { changes::CheckResult::of(written); }), "a result that was read can be written");
}

void read_clauses(std::string_view printed) {
  const ddl::Dialect dialect = dialect_for(printed);
  for (const sink::my::TableClause& clause : sink::my::table_clauses(printed, dialect))
    sink::my::removal_of(clause, dialect);
}

void read_lane_plan(std::string_view text) {
  const std::string written = sink::my::LanePlan::decode(text).encode();
  require(accepts([&] { sink::my::LanePlan::decode(written); }), "a plan that was read can be kept");
}

void take_back_message(std::string_view message) {
  for (const char* format : {"millrace", "debezium", "debezium,schema", "maxwell", "canal"}) {
    sink::kafka::MessageEncoder encoder({}, source::Format::parse(format), {});
    encoder.begin_stream({}, {});
    if (encoder.table_of_row(message))
      accepts([&] { encoder.delete_of(message, source::EventOrigin::copy); });
  }
}

}  // namespace

void exercise(std::string_view input) {
  run_one(input, {read_check_notes, read_check_result, read_clauses, read_lane_plan, take_back_message});
}

}  // namespace millrace::fuzz

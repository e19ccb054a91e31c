#include "changes/codec/writer.hpp"

#include <utility>

#include "changes/codec/record_fields.hpp"
#include "changes/codec/row_json.hpp"
#include "changes/codec/values.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::changes {

RowLayout::RowLayout(const Table& table) {
  for (const std::string_view op : {"read", "insert", "update", "delete"}) {
    std::string& opening = openings_.emplace_back(R"({"op":)");
    append_plain(opening, op);
    sys::append_json_string(opening += R"(,"db":)", table.name.db);
    sys::append_json_string(opening += R"(,"table":)", table.name.table);
  }
  for (const Column& column : table.columns) {
    sys::append_json_string(names_.emplace_back(","), column.name);
    names_.back() += ':';
  }
}

void Writer::start(const Start& start) { write_line(start_line(start)); }
void Writer::table(const Table& table) { write_line(table_line(table)); }
void Writer::ddl(const Ddl& ddl) { write_line(ddl_line(ddl)); }

void Writer::write_line(std::string_view line) {
  held_ += line.substr(0, line.size() - 1);  // finish_record() closes the object.
  finish_record();
}

void Writer::change(const Record& change) {
  append_change(held_, change);
  held_.pop_back();  // finish_record() closes the object.
  finish_record();
}

void Writer::commit(std::string_view position, std::int64_t unix_seconds) {
  sys::append_json_string(held_.append(R"({"op":"commit","position":)"), position);
  append_time_field(unix_seconds);
  finish_record();
}

void Writer::end() {
  held_ += R"({"op":"end")";
  finish_record();
  flush();
}

void Writer::append_time_field(std::int64_t unix_seconds) {
  if (unix_seconds != last_time_ || last_time_field_.empty()) {
    last_time_ = unix_seconds;
    last_time_field_ = R"(,"time":)";
    append_timestamp(last_time_field_, utc_date_time(unix_seconds), 0);
  }
  held_ += last_time_field_;
}

void Writer::pass_on() {
  if (const std::size_t size = std::exchange(finished_, 0); size > 0) sink_.write({held_.data(), size});
  held_.clear();
  if (held_.capacity() > 64 * kBlockSize) held_.shrink_to_fit();
}

void Writer::flush() {
  pass_on();
  sink_.flush();
}

}  // namespace millrace::changes

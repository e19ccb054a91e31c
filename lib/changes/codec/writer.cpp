#include "changes/codec/writer.hpp"

#include "changes/codec/values.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::changes {
namespace {

std::string& field(std::string& out, std::string_view name) {
  return out.append(",\"").append(name).append("\":");
}

void string_field(std::string& out, std::string_view name, std::string_view text) {
  sys::append_json_string(field(out, name), text);
}

void list_field(std::string& out, std::string_view name, std::span<const std::string> items) {
  field(out, name) += '[';
  for (const std::string& item : items) {
    sys::append_json_string(out.append(&item == items.data() ? "" : ","), item);
  }
  out += ']';
}

void open_record(std::string& out, std::string_view op, const TableName& name) {
  append_plain(out.append(R"({"op":)"), op);
  string_field(out, "db", name.db);
  string_field(out, "table", name.table);
}

void append_column(std::string& out, const Column& column) {
  sys::append_json_string(out.append(R"({"name":)"), column.name);
  string_field(out, "type", type_name(column.type));
  if (column.is_unsigned) field(out, "unsigned") += "true";
  if (column.nullable) field(out, "nullable") += "true";
  if (column.length != 0) sys::append_number(field(out, "length"), column.length);
  if (column.scale != 0) sys::append_number(field(out, "scale"), column.scale);
  if (!column.charset.empty()) string_field(out, "charset", column.charset);
  if (!column.labels.empty()) list_field(out, "labels", column.labels);
  out += '}';
}

}  // namespace

RowLayout::RowLayout(const Table& table) {
  for (const std::string_view op : {"read", "insert", "update", "delete"}) {
    open_record(openings_.emplace_back(), op, table.name);
  }
  for (const Column& column : table.columns) {
    sys::append_json_string(names_.emplace_back(","), column.name);
    names_.back() += ':';
  }
}

void Writer::start(const Start& start) {
  held_ += R"({"op":"start","format":1)";
  string_field(held_, "source", start.source);
  if (!start.instance.empty()) string_field(held_, "instance", start.instance);
  if (start.is_snapshot) string_field(held_, "from", "snapshot");
  string_field(held_, start.is_snapshot ? "snapshot" : "from", start.position);
  string_field(held_, "flavor", start.flavor);
  string_field(held_, "version", start.version);
  if (!start.include.empty()) list_field(held_, "include", start.include);
  if (!start.exclude.empty()) list_field(held_, "exclude", start.exclude);
  if (!start.ops.empty()) list_field(held_, "ops", start.ops);
  if (start.has_end) field(held_, "until") += "true";
  if (start.expected_rows > 0) sys::append_number(field(held_, "rows"), start.expected_rows);
  finish_record();
}

void Writer::table(const Table& table) {
  open_record(held_, "table", table.name);
  field(held_, "columns") += '[';
  for (const Column& column : table.columns) {
    append_column(held_.append(&column == table.columns.data() ? "" : ","), column);
  }
  held_ += ']';
  std::vector<std::string> key;
  for (const std::size_t column : table.key) key.push_back(table.columns[column].name);
  list_field(held_, "key", key);
  if (table.is_guessed) field(held_, "guessed") += "true";
  if (!table.definition.empty()) string_field(held_, "definition", table.definition);
  finish_record();
}

void Writer::ddl(const Ddl& ddl) {
  held_ += R"({"op":"ddl")";
  string_field(held_, "db", ddl.db);
  string_field(held_, "sql", ddl.sql);
  if (!ddl.exact_bytes.empty()) append_bytes(field(held_, "sql_base64"), ddl.exact_bytes);
  if (ddl.time) append_time_field(*ddl.time);
  field(held_, "session") += '{';
  for (const auto& variable : ddl.session) {
    append_plain(held_.append(&variable == ddl.session.data() ? "" : ","), variable.first);
    sys::append_json_string(held_.append(":"), variable.second);
  }
  held_ += '}';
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
    append_timestamp(last_time_field_, utc_moment(unix_seconds), 0);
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

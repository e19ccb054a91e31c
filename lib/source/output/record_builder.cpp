#include "source/output/record_builder.hpp"

#include "changes/codec/record_parser.hpp"
#include "sys/text/text.hpp"

namespace millrace::source {
namespace {

std::string_view unquoted(std::string_view scalar) {
  return scalar.starts_with('"') ? scalar.substr(1, scalar.size() - 2) : scalar;
}

}  // namespace

std::string record_time(std::int64_t unix_seconds) {
  std::string quoted;
  changes::append_timestamp(quoted, changes::utc_date_time(unix_seconds), 0);
  return std::string(unquoted(quoted));
}

void RecordBuilder::begin(const changes::DescribedTable& table) {
  table_ = &table;
  values_.assign(2 * table.columns.size(), {});
  has_before_ = has_after_ = false;
  cells_.clear();
  texts_.clear();
}

void RecordBuilder::begin_image(bool is_before) {
  (is_before ? has_before_ : has_after_) = true;
  image_ = is_before ? 0 : table_->columns.size();
}

RecordBuilder& RecordBuilder::column(std::size_t index) {
  cells_.push_back({image_ + index, texts_.size()});
  return *this;
}

std::string& RecordBuilder::add(Kind kind, std::string_view text) {
  cells_.back().kind = kind;
  return texts_ += text;
}

std::string& RecordBuilder::scalar() {
  cells_.back().is_scalar = true;
  return add(changes::plain_kind(table_->columns[cells_.back().place - image_].type), "");
}

void RecordBuilder::text(std::string_view bytes, const changes::Charset& charset) {
  const auto utf8 = changes::utf8_text(bytes, charset);
  add(utf8 ? Kind::text : Kind::bytes, utf8.value_or(bytes));
}

void RecordBuilder::add_labels(std::optional<std::string_view> text, std::uint64_t number) {
  if (!text) return sys::append_number(add(Kind::ordinal, ""), number);
  add(Kind::text, *text);
}

void RecordBuilder::enum_label(std::span<const std::string> labels, std::uint64_t index) {
  add_labels(changes::enum_text(labels, index), index);
}

void RecordBuilder::set_labels(std::span<const std::string> labels, std::uint64_t bits) {
  add_labels(changes::set_text(labels, bits), bits);
}

void RecordBuilder::json(std::string_view text, std::span<const changes::JsonType> types) {
  if (!types.empty()) return changes::append_json(add(Kind::typed_json, ""), text, types);
  add(Kind::text, text);
}

changes::Record RecordBuilder::finish() {
  std::string_view rest = texts_;
  for (auto cell = cells_.rbegin(); cell != cells_.rend(); ++cell) {
    const std::string_view text = rest.substr(cell->begin);
    values_[cell->place] = {cell->kind, cell->is_scalar ? unquoted(text) : text};
    rest.remove_suffix(text.size());
  }
  changes::Record record;
  record.table = table_;
  if (has_before_) record.before = changes::Row(values_).first(table_->columns.size());
  if (has_after_) record.after = changes::Row(values_).last(table_->columns.size());
  return record;
}

}  // namespace millrace::source

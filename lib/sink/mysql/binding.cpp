#include "sink/mysql/binding.hpp"

#include <algorithm>

#include "mysql/quote.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace millrace::sink::my {
namespace {

using changes::Type;

template <typename Named>
const Named* find_named(const std::vector<Named>& all, std::string_view name) {
  auto found = std::ranges::find(all, name, &Named::name);
  if (found == all.end()) {
    found =
        std::ranges::find_if(all, [&](const Named& one) { return sys::equal_ignoring_case(one.name, name); });
  }
  return found == all.end() ? nullptr : &*found;
}

// Of those that the stream has.
std::vector<std::size_t> indexes_of(const changes::Table& table, const std::vector<std::string>& names) {
  std::vector<std::size_t> indexes;
  for (const std::string& name : names) {
    if (const auto* column = find_named(table.columns, name)) {
      indexes.push_back(static_cast<std::size_t>(column - table.columns.data()));
    }
  }
  return indexes;
}

// As SHOW COLUMNS prints it.
std::string labelled_type(const changes::Column& column) {
  std::string type = std::string(type_name(column.type)) + '(';
  for (const std::string& label : column.labels) {
    type += type.back() == '(' ? "'" : ",'";
    for (const char c : label) type.append(c == '\'' || c == '\\' ? 2 : 1, c);
    type += '\'';
  }
  return type + ')';
}

// Even in strict mode a server drops the last digits of a fraction without a word.
bool would_round(const changes::Column& column, std::string_view type) {
  const std::string_view base = type.substr(0, type.find_first_of("( "));
  if (column.type == Type::double_) return base == "float";
  const bool keeps_scale = base == "decimal" || base == "datetime" || base == "timestamp" || base == "time";
  if (!keeps_scale) return column.type == Type::decimal && column.scale > 0 && base.ends_with("int");
  const std::string_view sized = type.substr(0, type.find(')'));
  const std::string_view scale = sized.substr(sized.find_last_of("(,") + 1);
  return sys::to_number<std::uint32_t>(scale).value_or(0) < column.scale;
}

Field bind_column(const changes::Table& table, const changes::Column& column, const Shape& shape) {
  const Shape::Column* target = find_named(shape.columns, column.name);
  if (target == nullptr) sys::fail("{} has no column {} on the target", table.name.text(), column.name);
  if (would_round(column, target->type)) {
    sys::fail("column {} of {} is {} on the target, which would round the source's values", column.name,
              table.name.text(), target->type);
  }
  return {.column = column,
          .quoted = mysql::quote_name(target->name),
          .target_charset = target->charset,
          .is_written = !target->is_generated,
          .updates_itself = target->updates_itself,
          .is_native_json = target->type == "json",
          .has_same_labels = !column.labels.empty() && target->type == labelled_type(column)};
}

std::vector<std::size_t> zoned_columns(const changes::Table& table, const Shape& shape) {
  std::vector<std::string> names;
  for (const Shape::Column& column : shape.columns) {
    if (shape.generates_by_zone && column.is_stored) names.push_back(column.name);
  }
  return indexes_of(table, names);
}

// Text is equal under a collation, and 0 equals -0.
bool equals_only_itself(const Field& field) {
  const Type type = field.column.type;
  const bool is_exact = type <= Type::decimal || (type >= Type::date && type <= Type::time) ||
                        type == Type::binary || type == Type::varbinary;
  return is_exact && field.target_charset.empty();
}

}  // namespace

Shape Shape::assumed_for(const changes::Table& table) {
  Shape shape;
  for (const changes::Column& column : table.columns) {
    shape.columns.push_back(
        {.name = column.name, .type = column.type == Type::json ? "json" : "", .charset = column.charset});
  }
  if (!table.key.empty()) shape.unique_keys.emplace_back();
  for (const std::size_t column : table.key)
    shape.unique_keys[0].columns.push_back(table.columns[column].name);
  return shape;
}

Binding::Binding(const changes::Table& table, const Shape& shape, Kinship relatives)
    : name(table.name),
      quoted(mysql::quote_name(name.db, name.table)),
      is_transactional(shape.is_transactional),
      kin(std::move(relatives)),
      referenced(indexes_of(table, kin.referenced)) {
  for (const changes::Column& column : table.columns) fields.push_back(bind_column(table, column, shape));
  has_other_columns = std::ranges::any_of(shape.columns, [&](const Shape::Column& column) {
    return !column.is_generated && find_named(table.columns, column.name) == nullptr;
  });
  has_other_unique_key = shape.unique_keys.size() > 1;
  const auto is_required = [&](const std::string& column) {
    const Shape::Column* found = find_named(shape.columns, column);
    return found != nullptr && !found->is_nullable && find_named(table.columns, column) != nullptr;
  };
  for (const Shape::UniqueKey& unique : shape.unique_keys) {
    if (key.empty() && std::ranges::all_of(unique.columns, is_required))
      key = indexes_of(table, unique.columns);
  }
  zoned = zoned_columns(table, shape);
  if (!zoned.empty() && key.empty()) {
    sys::fail(
        "column {} of {} is generated from a TIMESTAMP, and without a key it cannot be checked against the "
        "source's; make it a plain column on the target",
        table.columns[zoned[0]].name, name.text());
  }
  distinguishing = key;
  for (const Shape::UniqueKey& unique : shape.unique_keys) {
    const std::vector<std::size_t> whole = indexes_of(table, unique.whole_columns);
    std::erase_if(distinguishing, [&](std::size_t column) {
      return !equals_only_itself(fields[column]) || std::ranges::count(whole, column) == 0;
    });
  }
}

bool Binding::affects_children(const changes::Record& change) const {
  if (kin.referenced.empty() || !change.foreign_key_checks || change.before.empty()) return false;
  return change.after.empty() || std::ranges::any_of(referenced, [&](std::size_t column) {
           return !change.after[column].is_absent() && change.after[column] != change.before[column];
         });
}

bool Binding::has_key(changes::Row row) const {
  return !key.empty() &&
         std::ranges::none_of(key, [&](std::size_t column) { return row[column].is_absent(); });
}

}  // namespace millrace::sink::my

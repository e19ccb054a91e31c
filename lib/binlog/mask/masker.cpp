#include "binlog/mask/masker.hpp"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cstdlib>

#include "binlog/mask/defaults.hpp"
#include "changes/codec/json_document.hpp"
#include "changes/codec/record_fields.hpp"
#include "ddl/catalog.hpp"
#include "mysql/connection.hpp"
#include "mysql/quote.hpp"
#include "sys/io/files.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"
#include "sys/time/calendar.hpp"

namespace millrace::binlog::mask {
namespace {

using changes::Op;
using changes::Record;
using changes::Row;
using changes::Value;

constexpr std::size_t kShortestKey = 16;
constexpr std::size_t kKeyIdSize = 16;

changes::Column masked_column(const changes::Column& column) {
  changes::Column masked;
  masked.name = column.name;
  masked.type = changes::Type::char_;
  masked.nullable = column.nullable;
  masked.length = source::kMaskSize;
  masked.charset = "ascii";
  return masked;
}

}  // namespace

std::string load_key(const std::string& path) {
  const char* variable = std::getenv("MILLRACE_MASK_KEY");
  if (path.empty() && variable == nullptr) {
    sys::fail_usage("--mask-column needs a key, in --mask-key-file or $MILLRACE_MASK_KEY");
  }
  const std::string text = path.empty() ? variable : sys::read_file(path, sys::kSettingsMegabytes);
  const std::string_view key =
      sys::trim(std::string_view(text).substr(text.starts_with(sys::kByteOrderMark) ? 3 : 0));
  if (key.size() < kShortestKey) {
    sys::fail("the key for masks has fewer than {} bytes; make one with: openssl rand -hex 32", kShortestKey);
  }
  return std::string(key);
}

void check_against_source(source::RedactionRules& rules, const mysql::Url& url) {
  mysql::Connection source(url);
  std::vector<changes::TableName> tables;
  source.query_each("SELECT table_schema, table_name FROM information_schema.tables",
                    [&](mysql::RowView row) {
                      tables.push_back({std::string(row[0].value_or("")), std::string(row[1].value_or(""))});
                    });
  rules.check_source(tables, [&](const changes::TableName& table) {
    std::string sql = "SELECT column_name FROM information_schema.columns";
    mysql::append_string(sql += " WHERE table_schema = ", table.db);
    mysql::append_string(sql += " AND table_name = ", table.table);
    std::vector<std::string> columns;
    source.query_each(sql, [&](mysql::RowView row) { columns.emplace_back(row[0].value_or("")); });
    return columns;
  });
}

// HMAC-SHA-256.
class Masker::Hash {
 public:
  explicit Hash(const std::string& key) {
    char digest[] = "SHA256";
    const OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
                                     OSSL_PARAM_construct_end()};
    check(context_ && EVP_MAC_init(context_.get(), bytes_of(key), key.size(), parameters) == 1);
  }

  void append(std::string& out, std::string_view text) {
    unsigned char digest[source::kMaskSize / 2];
    std::size_t size = 0;
    check(EVP_MAC_init(context_.get(), nullptr, 0, nullptr) == 1 &&
          EVP_MAC_update(context_.get(), bytes_of(text), text.size()) == 1 &&
          EVP_MAC_final(context_.get(), digest, &size, sizeof digest) == 1);
    sys::append_hex(out, {reinterpret_cast<const char*>(digest), size});
  }

 private:
  static const unsigned char* bytes_of(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
  }

  static void check(bool has_worked) {
    if (!has_worked) sys::fail("OpenSSL cannot compute HMAC-SHA-256");
  }

  std::unique_ptr<EVP_MAC, decltype(&EVP_MAC_free)> method_{EVP_MAC_fetch(nullptr, "HMAC", nullptr),
                                                            EVP_MAC_free};
  std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> context_{
      method_ ? EVP_MAC_CTX_new(method_.get()) : nullptr, EVP_MAC_CTX_free};
};

Masker::Masker(sys::Sink& output, source::RedactionRules rules, const std::string& key)
    : Rewriter(output), rules_(std::move(rules)) {
  if (rules_.needs_key()) hash_ = std::make_unique<Hash>(key);
}

Masker::~Masker() = default;

void Masker::rewrite(const Record& record, std::string& out) {
  if (record.op == Op::start) return rewrite_start(record, out);
  if (record.op == Op::table) return rewrite_table(*record.table, out);
  if (record.op == Op::ddl) return rewrite_ddl(record, out);
  const auto found = record.is_row() ? plans_.find(record.table->name) : plans_.end();
  if (found == plans_.end()) {
    out.append(record.line) += '\n';
    return;
  }
  const Plan& plan = found->second;
  // With room for both images, the first does not move while the second is made.
  values_.clear();
  values_.reserve(2 * plan.treatments.size());
  masks_.clear();
  masks_.reserve(2 * plan.treatments.size() * source::kMaskSize);
  Record hidden = record;
  hidden.table = &plan.table;
  hidden.before = hide(record.before, record, plan);
  hidden.after = hide(record.after, record, plan);
  // A minimal image of an update may have held nothing else.
  if (record.op == Op::update && std::ranges::all_of(hidden.after, &Value::is_absent)) return;
  changes::append_change(out, hidden);
  out += '\n';
}

Row Masker::hide(Row image, const Record& change, const Plan& plan) {
  const std::size_t start = values_.size();
  for (std::size_t i = 0; i < image.size(); ++i) {
    if (plan.treatments[i] == Treatment::drop) continue;
    if (plan.treatments[i] == Treatment::mask && change.op == Op::insert && image[i].is_absent()) {
      // A partial image leaves out a default, which the target's column does not have.
      const auto found = plan.defaults.find(i);
      if (found == plan.defaults.end()) {
        sys::fail("a new row of {} lacks the masked column {}; the source needs binlog_row_image=FULL",
                  change.table->name.text(), change.table->columns[i].name);
      }
      values_.push_back(found->second ? Value(Value::Kind::text, *found->second)
                                      : Value(Value::Kind::null, ""));
      continue;
    }
    const bool is_plain = plan.treatments[i] == Treatment::keep || image[i].is_null() || image[i].is_absent();
    values_.push_back(is_plain ? image[i] : mask(image, i, change));
  }
  return Row(values_).subspan(start);
}

Value Masker::mask(Row image, std::size_t column, const Record& change) {
  const std::size_t start = masks_.size();
  if (change.table->columns[column].type == changes::Type::json) {
    // A document has one mask, whether it came whole, with its types or as a partial update.
    std::string document;
    changes::append_document(document, changes::document_in(image, column, change));
    hash_->append(masks_, document);
  } else {
    hash_->append(masks_, image[column].text());
  }
  return {Value::Kind::text, std::string_view(masks_).substr(start)};
}

void Masker::rewrite_start(const Record& record, std::string& out) {
  version_ = record.start->version;
  changes::Start start = *record.start;
  start.redaction = rules_.redaction();
  if (hash_) {
    hash_->append(start.redaction.key_id, "millrace key id");
    start.redaction.key_id.resize(kKeyIdSize);
  }
  out.append(changes::start_line(start)) += '\n';
}

void Masker::rewrite_table(const changes::DescribedTable& table, std::string& out) {
  plans_.erase(table.name);
  rules_.check_table(table);
  if (!rules_.concern(table.name)) {
    out.append(table.line) += '\n';
    return;
  }
  Plan plan;
  plan.table.name = table.name;
  for (const changes::Column& column : table.columns) {
    const Treatment how = plan.treatments.emplace_back(rules_.treatment_of(table.name, column.name));
    if (how != Treatment::drop)
      plan.table.columns.push_back(how == Treatment::mask ? masked_column(column) : column);
  }
  if (plan.table.columns.empty()) sys::fail("every column of {} is dropped; --exclude it", table.name.text());
  for (const std::size_t part : table.key) {
    const std::string& name = table.columns[part].name;
    const auto kept = std::ranges::find(plan.table.columns, name, &changes::Column::name);
    if (kept == plan.table.columns.end()) source::fail_dropped_key(table.name, name);
    plan.table.key.push_back(static_cast<std::size_t>(kept - plan.table.columns.begin()));
  }
  plan.table.definition = redeclare(table, ddl::Dialect::of_server(version_), rules_);
  plan.table.dialect = table.dialect;
  if (table.schema) {
    ddl::Table schema = *table.schema;
    schema.name = {table.name.db, table.name.table};  // The rules go by this spelling of the name.
    plan.table.schema = redeclare(schema, ddl::Dialect::of_server(version_), rules_);
  }
  note_defaults(table, plan);
  out.append(changes::table_line(plan.table)) += '\n';
  if (std::ranges::max(plan.treatments) != Treatment::keep) plans_.emplace(table.name, std::move(plan));
}

void Masker::note_defaults(const changes::Table& table, Plan& plan) const {
  if (!table.schema) return;
  const ddl::Table& shape = *table.schema;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const auto index =
        plan.treatments[i] == Treatment::mask ? shape.find_column(table.columns[i].name) : std::nullopt;
    if (!index) continue;
    const ddl::Column& column = shape.columns[*index];
    if (column.filler().kind == ddl::Default::Kind::null) plan.defaults[i] = std::nullopt;
    if (const auto text = text_of_default(column)) hash_->append(plan.defaults[i].emplace(), *text);
  }
}

DefaultMasks Masker::default_masks_of(const changes::Ddl& statement, const ddl::Dialect& dialect) const {
  const ddl::Statement parsed = ddl::classify(statement.sql, statement.db, dialect);
  if (parsed.kind != ddl::Kind::alter_table || !hash_) return {};
  const changes::TableName table{parsed.mentions.front().name.db, parsed.mentions.front().name.name};
  if (!rules_.concern(table) || source::is_unfilled_copy(table)) return {};
  DefaultMasks default_masks;
  const ddl::Table added = ddl::additions(statement.sql, {statement.db, dialect});
  for (const ddl::Column& column : added.columns) {
    if (rules_.treatment_of(table, column.name) != Treatment::mask) continue;
    if (column.filler().kind == ddl::Default::Kind::null) continue;
    const auto text = text_of_default(column);
    if (!text) {
      sys::fail(
          "the masked column {} is added to {}, and the binlog does not hold the values that its rows get. "
          "Take a new snapshot, or drop the column with --drop-column",
          column.name, table.text());
    }
    hash_->append(default_masks[column.name], *text);
  }
  return default_masks;
}

void Masker::rewrite_ddl(const Record& record, std::string& out) const {
  const changes::Ddl& original = *record.ddl;
  ddl::Dialect dialect = ddl::Dialect::of_server(version_);
  dialect.set_sql_mode(original.variable("sql_mode"));
  const DefaultMasks default_masks = default_masks_of(original, dialect);
  changes::Ddl statement = original;
  statement.sql = redeclare(original.sql, original.db, dialect, rules_, default_masks);
  try {
    for (std::size_t i = 0; statement.changes && i < statement.changes->size(); ++i)
      redeclare((*statement.changes)[i], dialect, rules_, default_masks);
  } catch (const sys::Error&) {
    // The rules allow the statement, but not all else in the table, such as a column that it drops.
    statement.changes.reset();
  }
  if (!original.exact_bytes.empty() && statement.sql != original.sql) {
    dialect.encoding = original.variable("character_set_client");
    statement.exact_bytes = redeclare(original.exact_bytes, original.db, dialect, rules_, default_masks);
  }
  if (!record.time.empty()) statement.time = sys::parse_time(record.time);
  out.append(changes::ddl_line(statement)) += '\n';
}

}  // namespace millrace::binlog::mask

#include "ddl/clauses/clauses.hpp"
#include "ddl/limits.hpp"
#include "sys/text/text.hpp"

namespace millrace::ddl {
namespace {

// The table options that a definition keeps.
constexpr std::string_view kKeptOptions =
    "AUTOEXTEND_SIZE AVG_ROW_LENGTH CHECKSUM COMPRESSION DELAY_KEY_WRITE ENCRYPTED ENCRYPTION "
    "ENCRYPTION_KEY_ID KEY_BLOCK_SIZE MAX_ROWS MIN_ROWS PACK_KEYS PAGE_CHECKSUM PAGE_COMPRESSED "
    "PAGE_COMPRESSION_LEVEL ROW_FORMAT STATS_AUTO_RECALC STATS_PERSISTENT STATS_SAMPLE_PAGES TRANSACTIONAL";

// The other options that take one value, some of which name files or hold passwords. Options that neither
// list has are recognized by their equals sign.
constexpr std::string_view kOtherOptions =
    "ALGORITHM AUTO_INCREMENT COMMENT CONNECTION DIRECTORY ENGINE ENGINE_ATTRIBUTE INSERT_METHOD LOCK "
    "PASSWORD SECONDARY_ENGINE SECONDARY_ENGINE_ATTRIBUTE SEQUENCE STORAGE TABLE_CHECKSUM TABLESPACE UNION";

std::vector<std::string> read_names(TokenCursor& in) {
  std::vector<std::string> names;
  in.expect("(");
  do {
    names.push_back(in.name());
    in.skip_item();
  } while (in.accept(","));
  require_at_most(kMostKeyParts, names.size(), "columns in a key");
  in.expect(")");
  return names;
}

ForeignKey::Action read_action(TokenCursor& in) {
  if (in.accept("CASCADE")) return ForeignKey::Action::cascade;
  if (in.accept("SET NULL")) return ForeignKey::Action::set_null;
  if (!in.accept("NO ACTION") && !in.accept("SET DEFAULT")) in.expect("RESTRICT");
  return ForeignKey::Action::restrict;
}

// A TableReader parses the clauses of a CREATE TABLE, ALTER TABLE, CREATE INDEX or DROP INDEX.
class TableReader {
 public:
  TableReader(std::string_view sql, const Statement& statement, const Dialect& dialect)
      : in_(sql, dialect), statement_(statement), subject_(statement.mentions.front()) {}

  TableClauses read() {
    skip_statement_prefix(in_);
    if (statement_.kind == StatementKind::create_table) {
      read_create();
    } else if (statement_.creates) {
      read_create_index();
    } else if (statement_.drops) {
      while (!in_.accept("INDEX")) in_.take();
      read_drop_of(DropClause::What::index);
    } else {
      out_.ignores = in_.peek(1).is("IGNORE") || in_.at("ALTER ONLINE IGNORE");
      pass_subject();
      out_.redefines = false;
      while (!in_.at_end()) {
        if (in_.accept(",")) continue;
        const bool renames_table = in_.at("RENAME") && !in_.peek(1).is_any("COLUMN INDEX KEY");
        out_.redefines |= !renames_table && !in_.peek(1).is("KEYS");
        read_alteration();
      }
    }
    const std::size_t count = out_.columns.size() + out_.edits.size() + out_.keys.size() + out_.drops.size() +
                              out_.index_renames.size() + out_.checks.size();
    require_at_most(kMostClauses, count, "clauses");
    return std::move(out_);
  }

 private:
  void pass_subject() {
    while (in_.offset_of(in_.peek()) < subject_.end) in_.take();
    skip_lock_wait(in_);
  }

  void read_create() {
    pass_subject();
    read_definitions(false);
    while (!in_.at_end() && !in_.at("PARTITION BY") && !in_.at("START TRANSACTION")) {
      if (!in_.accept(",")) read_option();
    }
    if (in_.at("PARTITION BY")) out_.partitioning = read_partitioning(in_);
  }

  void read_definitions(bool conditional) {
    in_.expect("(");
    do {
      if (!read_key()) add_column(in_.name(), "", conditional);
    } while (in_.accept(","));
    in_.expect(")");
  }

  void add_column(std::string name, std::string replaces, bool conditional) {
    const std::size_t first_key = out_.keys.size();
    ColumnClause clause = read_column(in_, std::move(name), subject_.name.db, out_);
    clause.replaces = std::move(replaces);
    clause.conditional = conditional;
    clause.first = in_.accept("FIRST");
    if (in_.accept("AFTER")) clause.after = in_.name();
    for (std::size_t i = first_key; i < out_.keys.size(); ++i) out_.keys[i].conditional = conditional;
    out_.columns.push_back(std::move(clause));
  }

  bool at_key() const {
    return in_.peek().is_any("PRIMARY UNIQUE FOREIGN CHECK KEY INDEX FULLTEXT SPATIAL") || at_vector_key();
  }

  bool at_vector_key() const { return in_.at("VECTOR KEY") || in_.at("VECTOR INDEX"); }

  // Reads an index, a constraint or a period, if one is next.
  bool read_key() {
    KeyClause key;
    if (in_.accept("CONSTRAINT")) {
      key.conditional = in_.accept("IF NOT EXISTS");
      if (!at_key()) key.index.name = in_.name();
    }
    if (in_.at("PERIOD FOR SYSTEM_TIME")) {
      skip_rest();
    } else if (in_.accept("CHECK")) {
      out_.checks.push_back(
          {{key.index.name, read_expression(in_), !in_.accept("NOT ENFORCED")}, key.conditional});
      in_.accept("ENFORCED");
    } else if (in_.accept("PERIOD FOR") || in_.accept("PERIOD IF NOT EXISTS FOR")) {
      const std::string name = in_.name();
      const std::vector<std::string> columns = read_names(in_);
      out_.period = {name, columns.front(), columns.back()};
    } else if (in_.accept("FOREIGN KEY")) {
      read_foreign_key(key);
    } else if (at_key()) {
      read_index_head(key);
      read_index_parts(key);
    } else {
      return false;
    }
    return true;
  }

  void read_foreign_key(const KeyClause& head) {
    const bool conditional = in_.accept("IF NOT EXISTS") || head.conditional;
    const std::string index_name = in_.at("(") ? "" : in_.name();
    std::vector<std::string> columns = read_names(in_);
    in_.expect("REFERENCES");
    KeyClause key = read_reference(in_, subject_.name.db, std::move(columns));
    key.conditional = conditional;
    key.index.name = head.index.name.empty() ? index_name : head.index.name;
    key.foreign_key->name = in_.dialect().mariadb ? key.index.name : head.index.name;
    out_.keys.push_back(std::move(key));
  }

  void read_index_head(KeyClause& key) {
    Index& index = key.index;
    if (in_.accept("PRIMARY")) index.kind = Index::Kind::primary;
    if (in_.accept("UNIQUE")) index.kind = Index::Kind::unique;
    if (in_.accept("FULLTEXT")) index.kind = Index::Kind::fulltext;
    if (in_.accept_any("SPATIAL VECTOR")) index.kind = Index::Kind::spatial;
    in_.accept_any("KEY INDEX");
    key.conditional |= in_.accept("IF NOT EXISTS");
    if (!in_.peek().is_any("( USING")) index.name = in_.name();
    read_index_type(index);
  }

  bool read_index_type(Index& index) {
    if (!in_.accept_any("USING TYPE")) return false;
    index.using_hash = in_.take().is("HASH") && in_.dialect().mariadb;
    return true;
  }

  void read_index_parts(KeyClause& key) {
    in_.expect("(");
    do {
      KeyPart& part = key.index.parts.emplace_back();
      if (in_.at("(")) {
        part.expression = read_expression(in_);
      } else {
        part.column = in_.name();
      }
      if (in_.accept("(")) {
        part.prefix = in_.number();
        in_.expect(")");
      }
      part.descending = in_.accept_any("ASC DESC") && in_.previous().is("DESC");
      key.index.without_overlaps |= in_.accept("WITHOUT OVERLAPS");
    } while (in_.accept(","));
    require_at_most(kMostKeyParts, key.index.parts.size(), "columns in a key");
    in_.expect(")");
    while (!at_rest_end()) read_index_option(key.index);
    out_.keys.push_back(std::move(key));
  }

  void read_index_option(Index& index) {
    if (in_.accept("COMMENT")) {
      const std::string& text = in_.take().value;
      index.implied |= text == kImpliedIndex;
      if (text != kImpliedIndex) index.comment = text;
    } else if (in_.accept("WITH PARSER")) {
      index.parser = sys::to_lower(in_.name());
    } else if (!read_invisibility(index.invisible) && !read_index_type(index)) {
      in_.skip();
    }
  }

  bool read_invisibility(bool& invisible) {
    if (in_.accept("VISIBLE") || in_.accept("NOT IGNORED")) {
      invisible = false;
    } else if (in_.accept_any("INVISIBLE IGNORED")) {
      invisible = true;
    } else {
      return false;
    }
    return true;
  }

  void read_create_index() {
    while (!at_key()) in_.take();
    KeyClause key;
    read_index_head(key);
    if (statement_.or_replace) out_.drops.push_back({DropClause::What::index, key.index.name, true});
    pass_subject();
    read_index_parts(key);
  }

  // Partitioning may follow the last alteration without a comma.
  bool at_rest_end() const {
    return in_.at_item_end() || in_.at("PARTITION BY") || in_.at("REMOVE PARTITIONING");
  }

  void skip_rest() {
    while (!at_rest_end()) in_.skip();
  }

  void read_option() {
    if (read_encoding(in_, out_.encoding)) return;
    if (in_.accept("WITH SYSTEM VERSIONING")) {
      out_.system_versioned = true;
      return;
    }
    if (in_.peek(1).is("DIRECTORY")) in_.take();
    if (!in_.peek().is_any(kKeptOptions) && !in_.peek().is_any(kOtherOptions) && !in_.peek(1).is("=")) {
      in_.unexpected();
    }
    // MariaDB quotes the options that an engine defines.
    const Token option{Token::Kind::word, in_.take().value, ""};
    in_.accept("=");
    const Token& value = in_.peek();
    if (option.is("UNION")) return read_members();
    if (option.is("ENGINE")) out_.engine = value.is("HEAP") ? "memory" : sys::to_lower(value.value);
    if (option.is("SEQUENCE")) out_.sequence = value.text == "1";
    if (option.is("COMMENT")) out_.comment = value.value;
    if (option.is("AUTO_INCREMENT") && value.kind == Token::Kind::number) out_.counter = value.text;
    if (option.is("ALGORITHM")) out_.copies = value.is("COPY");
    if (option.is_any(kKeptOptions))
      out_.options[sys::to_lower(option.text)] = sys::to_lower(expression_text({&value, 1}));
    in_.skip();
  }

  void read_members() {
    in_.expect("(");
    for (out_.members.emplace(); !in_.accept(")"); in_.accept(","))
      out_.members->push_back(in_.qualified_name(subject_.name.db).name);
  }

  void read_alteration() {
    if (in_.at("PARTITION BY")) {
      out_.partitioning = read_partitioning(in_);
    } else if (in_.accept("REMOVE PARTITIONING")) {
      out_.removes_partitioning = true;
    } else if (auto command = read_partition_command(in_)) {
      out_.partition_command = std::move(command);
    } else if (in_.peek().is_any("ORDER DISCARD IMPORT UPGRADE SECONDARY_LOAD SECONDARY_UNLOAD")) {
      while (!in_.at_end() && !in_.at("PARTITION BY") && !in_.at("REMOVE PARTITIONING")) in_.take();
    } else if (in_.accept("ADD")) {
      read_add();
    } else if (in_.accept_any("CHANGE MODIFY")) {
      const bool renames = in_.previous().is("CHANGE");
      in_.accept("COLUMN");
      const bool conditional = in_.accept("IF EXISTS");
      const std::string old_name = in_.name();
      add_column(renames ? in_.name() : old_name, old_name, conditional);
    } else if (in_.accept("DROP")) {
      read_drop();
    } else if (in_.accept("ALTER")) {
      read_edit();
    } else if (in_.accept("RENAME")) {
      read_rename();
    } else if (in_.accept("CONVERT TO")) {
      if (!in_.dialect().mariadb)
        out_.encoding = {};  // MySQL forgets a default that came before this clause.
      while (read_encoding(in_, out_.conversion)) {
      }
    } else if (in_.peek(1).is_any("KEYS VALIDATION")) {
      skip_rest();
    } else if (!in_.accept("FORCE")) {
      read_option();
    }
  }

  void read_add() {
    if (in_.accept("SYSTEM VERSIONING")) {
      out_.system_versioned = true;
    } else if (in_.accept("COLUMN") || !read_key()) {
      const bool conditional = in_.accept("IF NOT EXISTS");
      if (in_.at("(")) {
        read_definitions(conditional);
      } else {
        add_column(in_.name(), "", conditional);
      }
    }
  }

  void read_drop() {
    using enum DropClause::What;
    if (in_.accept("SYSTEM VERSIONING")) {
      out_.system_versioned = false;
    } else if (in_.at("PERIOD FOR SYSTEM_TIME")) {
      skip_rest();
    } else if (in_.accept("CHECK")) {
      read_drop_of(check);
    } else if (in_.accept("PERIOD FOR") || in_.accept("PERIOD IF EXISTS FOR")) {
      out_.period = Period{};
      in_.name();
    } else if (in_.accept("PRIMARY KEY")) {
      out_.drops.push_back({index, "PRIMARY", false});
    } else if (in_.accept("FOREIGN KEY")) {
      read_drop_of(foreign_key);
    } else if (in_.accept_any("INDEX KEY")) {
      read_drop_of(index);
    } else if (in_.accept("CONSTRAINT")) {
      read_drop_of(constraint);
    } else {
      in_.accept("COLUMN");
      read_drop_of(column);
      in_.accept_any("RESTRICT CASCADE");
    }
  }

  void read_drop_of(DropClause::What what) {
    const bool conditional = in_.accept("IF EXISTS");
    out_.drops.push_back({what, in_.name(), conditional});
  }

  ColumnEdit& start_edit() {
    ColumnEdit& edit = out_.edits.emplace_back();
    edit.conditional = in_.accept("IF EXISTS");
    edit.column = in_.name();
    return edit;
  }

  void read_edit() {
    if (in_.accept_any("INDEX KEY")) {
      in_.accept("IF EXISTS");
      if (!read_invisibility(out_.index_invisibilities.emplace_back(in_.name(), false).second))
        in_.unexpected();
      return;
    }
    if (in_.accept_any("CHECK CONSTRAINT")) {
      const std::string name = in_.name();
      out_.check_enforcements.emplace_back(name, !in_.accept("NOT"));
      return in_.expect("ENFORCED");
    }
    in_.accept("COLUMN");
    ColumnEdit& edit = start_edit();
    if (in_.accept("SET DEFAULT")) {
      edit.default_value = read_default(in_);
    } else if (in_.accept("DROP DEFAULT")) {
      edit.default_value = Default{};
    } else {
      edit.invisible = in_.accept("SET INVISIBLE");
      if (!*edit.invisible) in_.expect("SET VISIBLE");
    }
  }

  void read_rename() {
    if (in_.accept("COLUMN")) {
      ColumnEdit& edit = start_edit();
      in_.expect("TO");
      edit.name = in_.name();
    } else if (in_.accept_any("INDEX KEY")) {
      in_.accept("IF EXISTS");
      const std::string old_name = in_.name();
      in_.expect("TO");
      out_.index_renames.emplace_back(old_name, in_.name());
    } else {
      in_.accept_any("TO AS =");
      in_.qualified_name("");  // The statement's mentions hold the table's new name.
    }
  }

  TokenCursor in_;
  const Statement& statement_;
  const Mention& subject_;
  TableClauses out_;
};

}  // namespace

TableClauses read_clauses(std::string_view sql, const Statement& statement, const Dialect& dialect) {
  if (statement.has_unclear_escapes) sys::fail("SET STATEMENT hides what its backslashes meant");
  return TableReader(sql, statement, dialect).read();
}

bool read_encoding(TokenCursor& in, EncodingClause& encoding) {
  if (in.peek(1).is_any("CHARACTER CHAR CHARSET COLLATE")) in.accept("DEFAULT");
  const bool is_charset = in.accept("CHARACTER SET") || in.accept("CHAR SET") || in.accept("CHARSET");
  if (!is_charset && !in.accept("COLLATE")) return false;
  in.accept("=");
  encoding.given = true;
  if (in.accept("DEFAULT")) {
    encoding.database_default |= is_charset;
    return true;
  }
  const std::string name = sys::to_lower(in.name_or_string());
  if (!sys::is_lower_case_word(name)) sys::fail("no server has such a character set or collation");
  if (is_charset) {
    encoding.named.charset = name == "utf8" ? "utf8mb3" : name;
    if (name == "utf8mb4" && encoding.named.collation.empty())
      encoding.named.collation = in.dialect().utf8mb4_collation;
  } else if (name.starts_with("uca1400_")) {
    encoding.named.collation = name;
  } else {
    encoding.named = Encoding::of_collation(name);
  }
  return true;
}

Encoding EncodingClause::over(const Encoding& inherited) const {
  if (!given && named.charset.empty()) return inherited;
  Encoding encoding{named.charset.empty() ? inherited.charset : named.charset, named.collation};
  if (database_default && named.collation.empty()) return inherited;
  if (encoding.collation.starts_with("uca1400_")) {
    encoding.collation = encoding.charset.empty() ? "" : encoding.charset + "_" + encoding.collation;
  }
  return encoding;
}

KeyClause read_reference(TokenCursor& in, const std::string& db, std::vector<std::string> columns) {
  KeyClause key;
  key.index.implied = true;
  for (const std::string& column : columns) key.index.parts.push_back({column, 0, ""});
  ForeignKey& foreign = key.foreign_key.emplace();
  foreign.columns = std::move(columns);
  foreign.parent = in.qualified_name(db).name;
  if (in.at("(")) foreign.parent_columns = read_names(in);
  if (in.accept("MATCH")) in.take();
  while (in.at("ON DELETE") || (in.at("ON UPDATE") && in.peek(2).is_any("CASCADE SET NO RESTRICT"))) {
    in.take();
    ForeignKey::Action& action = in.take().is("DELETE") ? foreign.on_delete : foreign.on_update;
    action = read_action(in);
  }
  return key;
}

}  // namespace millrace::ddl

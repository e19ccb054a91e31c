#include "ddl/rename.hpp"

#include "sys/error.hpp"

namespace millrace::ddl {
namespace {

// A NameRewriter decides the new text of each Mention in one statement.
class NameRewriter {
 public:
  NameRewriter(const Statement& statement, const std::string& new_db, const NameMap& map)
      : statement_(statement), new_db_(new_db), map_(map) {}

  // Returns the new text for a mention, or an empty string if the old text still means the right object.
  std::string replacement(const Mention& mention) const {
    const Name to = new_name(mention);
    const bool keeps_name = to.table == mention.name.table;
    if (keeps_name && to.db == (mention.qualified ? mention.name.db : implied_db(mention))) return "";
    // A query goes on calling a renamed table by its old name, which becomes an alias.
    if (!keeps_name && mention.role == MentionRole::qualifier) return quote_name(mention.name.table);
    if (!keeps_name && mention.takes_alias) return qualified(to) + " AS " + quote_name(mention.name.table);
    return qualified(to);
  }

 private:
  Name new_name(const Mention& mention) const {
    const bool is_table = statement_.object() != ObjectKind::program || mention.role != MentionRole::subject;
    if (is_table && mention.role != MentionRole::called) return map_(mention.name);
    return {map_({mention.name.db, ""}).db, mention.name.table};
  }

  // Returns the database in which the server looks for a name that has none.
  std::string implied_db(const Mention& mention) const {
    const bool beside_subject =
        mention.role == MentionRole::parent ||
        (statement_.kind == StatementKind::routine && mention.role != MentionRole::subject);
    return beside_subject ? new_name(statement_.mentions.front()).db : new_db_;
  }

  const Statement& statement_;
  const std::string& new_db_;
  const NameMap& map_;
};

}  // namespace

RenamedStatement rename(std::string_view sql, std::string_view db, const Statement& statement,
                        const NameMap& map) {
  if (statement.kind == StatementKind::unknown)
    sys::fail("cannot find the names in a statement of an unknown kind");
  RenamedStatement renamed{db.empty() ? "" : map({std::string(db), ""}).db, ""};
  const NameRewriter rewriter(statement, renamed.db, map);
  std::size_t copied = 0;
  for (const Mention& mention : statement.mentions) {
    const std::string replacement = rewriter.replacement(mention);
    if (replacement.empty() || mention.begin == mention.end) continue;
    renamed.sql.append(sql.substr(copied, mention.begin - copied)).append(replacement);
    copied = mention.end;
  }
  renamed.sql += sql.substr(copied);
  return renamed;
}

}  // namespace millrace::ddl

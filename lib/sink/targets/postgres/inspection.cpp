#include "sink/targets/postgres/inspection.hpp"

#include <algorithm>
#include <string_view>

#include "sys/text/encoding.hpp"

namespace millrace::sink::pg {
namespace {

// Gives the members of rel::View. The session's search_path has none of the user's schemas, so every name is
// qualified.
constexpr const char* kDependentViews = R"(
WITH RECURSIVE reader (oid, depth) AS (
  SELECT to_regclass($1)::oid, 0
  UNION
  SELECT ev_class, depth + 1 FROM reader
  JOIN pg_depend ON refobjid = reader.oid AND refclassid = 'pg_class'::regclass AND classid = 'pg_rewrite'::regclass
  JOIN pg_rewrite r ON r.oid = objid AND rulename = '_RETURN' AND ev_class <> reader.oid AND depth < 100
), view AS (
  SELECT c.oid, depth, relkind, relowner, relacl, c.oid::regclass::text AS name,
    CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'MATERIALIZED VIEW' END AS kind,
    concat(' WITH (' || array_to_string(reloptions, ', ') || ')', ' AS ', rtrim(pg_get_viewdef(c.oid), ';'),
      CASE WHEN NOT relispopulated THEN ' WITH NO DATA' END) AS body
  FROM (SELECT oid, max(depth) AS depth FROM reader GROUP BY oid) deepest JOIN pg_class c USING (oid) WHERE depth > 0
)
SELECT name, CASE relkind WHEN 'v' THEN 'CREATE OR REPLACE VIEW ' || name || body END,
  format('DROP %s IF EXISTS %s', kind, name),
  concat_ws('; ', format('CREATE %s %s%s', kind, name, body),
    format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole),
    format('COMMENT ON %s %s IS %L', kind, name, obj_description(v.oid, 'pg_class')),
    (SELECT string_agg(format('GRANT %s %s ON %s TO %s %s', privilege_type, columns, name,
       CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
       CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), '; ')
     FROM (SELECT '', v.relacl UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = v.oid)
       AS rights (columns, list), aclexplode(list)),
    (SELECT string_agg(pg_get_indexdef(indexrelid), '; ') FROM pg_index WHERE indrelid = v.oid),
    (SELECT string_agg(pg_get_triggerdef(oid), '; ') FROM pg_trigger WHERE tgrelid = v.oid),
    (SELECT string_agg(pg_get_ruledef(oid), ' ') FROM pg_rewrite WHERE ev_class = v.oid AND rulename <> '_RETURN'))
FROM view v ORDER BY depth, name)";

// Runs `select`, in which `t` is the table's row of pg_class.
rel::RowStore query_catalog(rel::Database& database, const rel::TableLayout& table, std::string_view select) {
  return database.query(
      {"WITH t AS (SELECT * FROM pg_class WHERE oid = to_regclass($1)) " + std::string(select),
       {rel::text_parameter(table.quoted)}});
}

}  // namespace

std::vector<std::vector<std::string>> unique_keys(rel::Database& database, const rel::TableLayout& table) {
  return rel::grouped_columns(
      query_catalog(database, table,
                    "SELECT indexrelid, attname FROM t JOIN pg_index ON indrelid = t.oid"
                    " JOIN pg_attribute ON attrelid = t.oid AND attnum = ANY (indkey)"
                    " WHERE indisunique AND indisvalid AND indpred IS NULL ORDER BY 1"));
}

std::string incompatibility_of(rel::Database& database, const rel::TableLayout& table) {
  // The names are written in hexadecimal, which needs no escapes.
  std::string names = "ARRAY[''";
  for (const rel::FieldLayout& field : table.fields) {
    sys::append_hex(names += ", convert_from(decode('", field.name);
    names += "', 'hex'), 'UTF8')";
  }
  names += ']';
  const auto is_citext = [&](std::size_t column) {
    return table.fields[column].sql_type.ends_with(".citext");
  };
  const struct {
    bool matters;
    std::string condition;
    std::string_view incompatibility;
  } incompatibilities[] = {
      {true, "relkind NOT IN ('r', 'p')", "is not an ordinary table"},
      {true, "relpersistence <> 'p'", "is UNLOGGED, which a crash empties"},
      {true, "EXISTS (SELECT FROM pg_rewrite WHERE ev_class = t.oid AND is_instead)", "has an INSTEAD rule"},
      // The lowest bits of tgtype stand for FOR EACH ROW and BEFORE.
      {true,
       "EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgtype & 3 = 3 AND tgenabled IN ('O', 'A'))",
       "has a BEFORE trigger"},
      {true,
       "EXISTS (SELECT FROM pg_constraint WHERE conrelid = t.oid AND contype = 'f'"
       " AND NOT (confdeltype IN ('a', 'r') AND confupdtype IN ('a', 'r')))"
       " AND current_setting('session_replication_role') <> 'replica'",
       "has a foreign key with an ON DELETE or ON UPDATE action, which row-sink can suspend only if it may "
       "set session_replication_role and the schema has no triggers"},
      {true,
       "EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND attgenerated <> '' AND attname = ANY (" +
           names + "))",
       "computes a column that the stream carries"},
      {std::ranges::any_of(table.key, is_citext), "TRUE",
       "has a key of type citext, which takes different texts for equal"},
      // Rows without a key are addressed by ctid, which is unique only within one partition.
      {table.key.empty(), "relkind = 'p' OR relhassubclass", "has partitions and no key"},
      {rel::is_searched_beyond_key(table),
       "EXISTS (SELECT FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation"
       " WHERE attrelid = t.oid AND NOT collisdeterministic)",
       "has a collation that takes different texts for equal"},
  };
  for (const auto& [matters, condition, incompatibility] : incompatibilities) {
    if (matters && !query_catalog(database, table, "SELECT 1 FROM t WHERE " + condition).rows().empty())
      return std::string(incompatibility);
  }
  return "";
}

bool may_index(rel::Database& database, const rel::TableLayout& table) {
  return !query_catalog(
              database, table,
              "SELECT 1 FROM t WHERE pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, "
              "'CREATE')")
              .rows()
              .empty();
}

// A domain counts as its base type. Of the types that the user has defined, only enums and citext are known
// to keep text.
std::vector<rel::StoredColumn> columns_of(rel::Database& database, const changes::TableName& table) {
  return rel::stored_columns(database.query(
      {"SELECT attname, CASE WHEN b.typnamespace = 'pg_catalog'::regnamespace OR b.typtype = 'e' OR "
       "b.typname = 'citext'"
       " THEN format_type(b.oid, greatest(atttypmod, d.typtypmod)) ELSE 'type ' || replace(b.typname, '.', "
       "'') END, (attgenerated <> '')::int"
       " FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace"
       " JOIN pg_type d ON d.oid = atttypid JOIN pg_type b ON b.oid = coalesce(nullif(d.typbasetype, 0), "
       "d.oid)"
       " WHERE nspname = $1 AND relname = $2 AND attnum > 0 AND NOT attisdropped",
       {rel::text_parameter(table.db), rel::text_parameter(table.table)}}));
}

// The setting silences triggers too, so it is left alone if the user has some.
void suspend_foreign_keys(rel::Database& database, const rel::TableLayout& table) {
  const rel::RowStore found =
      query_catalog(database, table,
                    "SELECT 1 FROM t WHERE current_setting('session_replication_role') <> 'replica'"
                    " AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = t.oid AND contype = 'f')"
                    " AND NOT EXISTS (SELECT FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid"
                    " WHERE c.relnamespace = t.relnamespace AND NOT tgisinternal AND tgenabled = 'O')");
  if (found.rows().empty()) return;
  database.run(
      "DO $$ BEGIN SET session_replication_role = replica; EXCEPTION WHEN insufficient_privilege THEN NULL; "
      "END $$");
}

bool is_referenced(rel::Database& database, const rel::TableLayout& table) {
  return !query_catalog(
              database, table,
              "SELECT 1 FROM t JOIN pg_constraint ON confrelid = t.oid AND conrelid <> t.oid LIMIT 1")
              .rows()
              .empty();
}

std::vector<rel::View> views_bound_to(rel::Database& database, const rel::TableLayout& table) {
  std::vector<rel::View> views;
  const rel::RowStore found = database.query({kDependentViews, {rel::text_parameter(table.quoted)}});
  for (const rel::Row row : found.rows())
    views.push_back({std::string(row[0].text()), std::string(row[1].text()), std::string(row[2].text()),
                     std::string(row[3].text())});
  return views;
}

}  // namespace millrace::sink::pg

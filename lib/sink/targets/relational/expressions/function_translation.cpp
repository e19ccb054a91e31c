#include <algorithm>

#include "sink/targets/relational/expressions/expression_translator.hpp"
#include "sys/text/text.hpp"

// The parts of ExpressionTranslator that translate operators and functions.
namespace millrace::sink::rel {
namespace {

using ddl::Expression;
using Result = TypedSql::Type;

// A Macro defines a function by simpler ones. In `pattern`, the columns a, b and c stand for the operands.
struct Macro {
  std::string_view name;  // With the unit of an EXTRACT, or the type of a CAST.
  std::size_t operands;
  std::string_view pattern;
};

// clang-format off
constexpr Macro kMacros[] = {
    {"if", 3, "CASE WHEN a THEN b ELSE c END"}, {"ifnull", 2, "COALESCE(a, b)"}, {"nvl2", 3, "IF(a IS NULL, c, b)"},
    {"nullif", 2, "IF(a = b, NULL, a)"}, {"between", 3, "a >= b AND a <= c"}, {"xor", 2, "(NOT a) <> (NOT b)"},
    {"<=>", 2, "(a IS NULL AND b IS NULL) OR (a = b) IS TRUE"}, {"is false", 1, "(NOT a) IS TRUE"},
    {"greatest", 2, "CASE WHEN a >= b THEN a WHEN a < b THEN b END"},
    {"least", 2, "CASE WHEN a <= b THEN a WHEN a > b THEN b END"},
    {"negate", 1, "0 - a"}, {"sign", 1, "(a > 0) - (a < 0)"}, {"round", 1, "ROUND(a, 0)"},
    {"left", 2, "SUBSTR(a, 1, b)"}, {"substr", 2, "SUBSTR(a, b, 1073741823)"},
    {"right", 2, "SUBSTR(a, GREATEST(CHAR_LENGTH(a) - b + 1, 1))"}, {"regexp_like", 2, "a REGEXP b"},
    {"ltrim", 1, "TRIM(LEADING FROM a)"}, {"rtrim", 1, "TRIM(TRAILING FROM a)"},
    {"datediff", 2, "TO_DAYS(a) - TO_DAYS(b)"}, {"quarter", 1, "(MONTH(a) + 2) DIV 3"},
    {"weekday", 1, "(TO_DAYS(a) + 5) % 7"}, {"dayofweek", 1, "(TO_DAYS(a) + 6) % 7 + 1"},
    {"to_seconds", 1, "TO_DAYS(a) * 86400 + HOUR(a) * 3600 + MINUTE(a) * 60 + SECOND(a)"},
    {"extract year", 1, "YEAR(a)"}, {"extract month", 1, "MONTH(a)"}, {"extract day", 1, "DAY(a)"},
    {"extract hour", 1, "HOUR(a)"}, {"extract quarter", 1, "QUARTER(a)"},
    {"extract year_month", 1, "YEAR(a) * 100 + MONTH(a)"}, {"curdate", 0, "DATE(NOW())"},
    {"cast date", 1, "DATE(a)"}, {"cast signed", 1, "ROUND(a, 0)"}, {"cast char", 1, "CONCAT(a)"},
    {"cast char charset utf8mb4", 1, "CONCAT(a)"}};

// The places of the parts of a datetime in its text.
constexpr std::tuple<std::string_view, int, int> kDateParts[] = {
    {"year", 1, 4}, {"month", 6, 2}, {"day", 9, 2}, {"hour", 12, 2}, {"minute", 15, 2}, {"second", 18, 2}};
// clang-format on

std::optional<Expression> simplified(const Expression& call) {
  const std::string name = call.calls("extract,cast") ? call.text + " " + call.detail : call.text;
  for (const Macro& macro : kMacros) {
    if (macro.name == name && macro.operands == call.operands.size())
      return ddl::expand_pattern(macro.pattern, call.operands);
  }
  if (!call.calls("in")) return std::nullopt;
  Expression any = Expression::call("or", {});
  for (const Expression& member : std::span(call.operands).subspan(1))
    any.operands.push_back(Expression::call("=", {call.operands[0], member}));
  return any;
}

// Whether MySQL, MariaDB and PostgreSQL read this regular expression alike.
bool is_portable_pattern(std::string_view pattern) {
  for (std::size_t at = pattern.find('\\'); at != pattern.npos; at = pattern.find('\\', at + 2)) {
    if (at + 1 == pattern.size() ||
        std::string_view("dsw.+*?()[]{}|^$\\-/").find(pattern[at + 1]) == pattern.npos)
      return false;
  }
  return pattern.find("(?") == pattern.npos && pattern.find("++") == pattern.npos &&
         pattern.find("*+") == pattern.npos;
}

}  // namespace

std::string statement_time(unsigned scale) {
  if (scale == 6) return "statement_timestamp()";
  if (scale % 3 == 0)
    return fmt::format("date_trunc('{}', statement_timestamp())", scale == 0 ? "second" : "milliseconds");
  return fmt::format(
      "(statement_timestamp() - CAST(extract(microseconds FROM statement_timestamp()) AS integer) % 1{} * "
      "INTERVAL '1 microsecond')",
      std::string(6 - scale, '0'));
}

TypedSql ExpressionTranslator::translate(const Expression& node) {
  using enum Expression::Kind;
  if (node.kind == null) return {};
  if (node.kind == boolean) return {Result::boolean, node.text};
  if (node.kind == Expression::Kind::number) return this->number(node.text);
  if (node.kind == Expression::Kind::column) return this->column(node.text);
  if (node.kind == bytes || (node.kind == string && node.detail == "_binary")) lacks("a constant of bytes");
  if (node.kind == string) {
    const TypedSql text{.type = Result::text,
                        .sql = spell("CAST({} AS text)", "{}", quote_text(node.text)),
                        .literal = node.text};
    return node.detail.empty() || node.detail.starts_with('_') ? text : as_moment(text);
  }
  if (const auto simpler = simplified(node)) return translate(*simpler);
  if (MaybeSql result = volatile_function(node)) return std::move(*result);
  if (node.calls("date_add,date_sub") && node.operands.size() == 2)
    return date_arithmetic(node, translate(node.operands[0]));
  if (node.calls("nextval,lastval")) lacks("a sequence");
  std::vector<TypedSql> operands;
  for (const Expression& operand : node.operands) operands.push_back(translate(operand));
  if (MaybeSql result = json_function(node, operands)) return std::move(*result);
  for (const auto family :
       {&ExpressionTranslator::logic, &ExpressionTranslator::arithmetic, &ExpressionTranslator::rounding,
        &ExpressionTranslator::text_function, &ExpressionTranslator::date_function}) {
    if (MaybeSql result = operands.empty() ? std::nullopt : (this->*family)(node, operands))
      return std::move(*result);
  }
  lacks(node.text + "()");
}

ExpressionTranslator::MaybeSql ExpressionTranslator::logic(const Expression& call, Operands operands) {
  if (call.calls("=,<>,<,<=,>,>=")) return comparison(call, operands);
  if (call.calls("like,regexp") && operands.size() == 2) return pattern_match(call, operands);
  if (call.calls("is null")) return TypedSql{Result::boolean, "(" + operands[0].sql + " IS NULL)"};
  if (call.calls("is true")) return TypedSql{Result::boolean, "(" + as_condition(operands[0]) + " IS TRUE)"};
  if (call.calls("not")) return TypedSql{Result::boolean, "(NOT " + as_condition(operands[0]) + ")"};
  std::vector<std::string> parts;
  if (call.calls("and,or")) {
    for (const TypedSql& operand : operands) parts.push_back(as_condition(operand));
    return TypedSql{Result::boolean, "(" + sys::join(parts, " " + call.text + " ") + ")"};
  }
  if (!call.calls("case,coalesce")) return std::nullopt;
  std::vector<TypedSql> results;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (call.text == "coalesce" || i % 2 == 1 || i + 1 == operands.size()) results.push_back(operands[i]);
  }
  results = unified(results, false);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string lead = call.text == "coalesce"  ? ""
                             : i + 1 < results.size() ? "WHEN " + as_condition(operands[2 * i]) + " THEN "
                                                      : "ELSE ";
    parts.push_back(lead + results[i].sql);
  }
  return TypedSql{.type = results[0].type,
                  .sql = call.text == "case" ? "(CASE " + sys::join(parts, " ") + " END)"
                                             : "coalesce(" + sys::join(parts, ", ") + ", NULL)",
                  .scale = results[0].scale,
                  .encoding = results[0].encoding};
}

TypedSql ExpressionTranslator::comparison(const Expression& call, Operands operands) {
  std::vector<TypedSql> sides = unified(operands, true);
  if (sides[0].type == Result::text) {
    if (!call.calls("=,<>")) lacks("an order of texts");
    for (TypedSql& side : sides) side.sql = folded(side, side.encoding, true);
  }
  return {Result::boolean, fmt::format("({} {} {})", sides[0].sql, call.text, sides[1].sql)};
}

TypedSql ExpressionTranslator::pattern_match(const Expression& call, Operands operands) {
  const TypedSql text = as_text(operands[0]);
  const std::string& collation = text.encoding.collation;
  const bool ignores_case = !collation.ends_with("_bin") && !collation.ends_with("_cs");
  if (!operands[1].literal || operands[1].literal->ends_with('\\')) lacks("a pattern");
  if (call.text == "like") {
    return {Result::boolean,
            spell("({} LIKE {})", ignores_case ? "({} LIKE {} ESCAPE '\\')" : "",
                  folded(text, text.encoding, false), folded(operands[1], text.encoding, false))};
  }
  if (!is_portable_pattern(*operands[1].literal)) lacks("a pattern");
  assume_ascii(text);
  // MariaDB's REGEXP ignores letter case in all of these collations.
  const bool is_uca1400 = collation.find("_uca1400_") != collation.npos;
  return {Result::boolean, spell("({} COLLATE \"C\" {} {})", "", text.sql,
                                 ignores_case || is_uca1400 ? "~*" : "~", operands[1].sql)};
}

ExpressionTranslator::MaybeSql ExpressionTranslator::arithmetic(const Expression& call, Operands operands) {
  if (!call.calls("+,-,*,/,div,%") || operands.size() != 2) return std::nullopt;
  for (const TypedSql& operand : operands) {
    if (operand.type == Result::text || operand.type == Result::json) lacks("arithmetic on text");
  }
  if (operands[0].type == Result::real || operands[1].type == Result::real) {
    if (call.calls("div,%")) lacks("a division");
    return TypedSql{Result::real,
                    fmt::format(fmt::runtime(call.text == "/" ? "({} {} NULLIF({}, 0))" : "({} {} {})"),
                                as_real(operands[0]), call.text, as_real(operands[1]))};
  }
  const TypedSql left = as_exact(operands[0]);
  const TypedSql right = as_exact(operands[1]);
  if (call.calls("/,div,%")) return division(call, left, right);
  const bool multiplies = call.text == "*";
  const unsigned scale = multiplies ? left.scale + right.scale : std::max(left.scale, right.scale);
  if (scale > 30) lacks("a number of digits");
  return TypedSql{
      Result::exact,
      spell("(CAST({} AS numeric) {} {})", "({} {} {})", multiplies ? left.sql : at_scale(left, scale),
            call.text, multiplies ? right.sql : at_scale(right, scale)),
      scale};
}

TypedSql ExpressionTranslator::division(const Expression& call, const TypedSql& left, const TypedSql& right) {
  // MySQL gives a quotient four more decimals, which is exact for a divisor such as 2 or 100.
  const unsigned constant = right.scale == 0 ? sys::to_number<unsigned>(right.sql).value_or(0) : 0;
  if (call.text == "/" && constant > 0 && 10'000 % constant == 0)
    return {Result::exact,
            spell("(CAST({} AS numeric) * {} * 0.0001)", "({} * {})", left.sql, 10'000 / constant),
            left.scale + 4};
  const unsigned scale = std::max(left.scale, right.scale);
  const std::string dividend = at_scale(left, scale);
  const std::string divisor = at_scale(right, scale);
  if (call.text == "/") return {Result::quotient, dividend, left.scale, divisor};
  if (call.text == "div")
    return {Result::exact, spell("div({}, NULLIF({}, 0))", "({} / {})", dividend, divisor)};
  return {Result::exact, spell("mod(CAST({} AS numeric), NULLIF({}, 0))", "({} % {})", dividend, divisor),
          scale};
}

ExpressionTranslator::MaybeSql ExpressionTranslator::rounding(const Expression& call, Operands operands) {
  if (!call.calls("abs,floor,ceil,round")) return std::nullopt;
  TypedSql value = as_number(operands[0]);
  if (call.text == "round") {
    const auto scale = sys::to_number<unsigned>(call.operands.back().text);
    if (!scale || *scale > 30 || value.type == Result::real) lacks("a rounding");
    return TypedSql{Result::exact, at_scale(value, *scale), *scale};
  }
  if (value.type == Result::real)
    return TypedSql{Result::real, spell("{}({})", call.text == "abs" ? "{}({})" : "", call.text, value.sql)};
  value = as_exact(value);
  if (call.text == "abs")
    return TypedSql{Result::exact, spell("abs(CAST({} AS numeric))", "abs({})", value.sql), value.scale};
  const std::string unit = "1" + std::string(value.scale, '0');
  return TypedSql{Result::exact, spell("{0}(CAST({1} AS numeric))",
                                       call.text == "floor" ? "({1} / {2} - ({1} % {2} < 0))"
                                                            : "({1} / {2} + ({1} % {2} > 0))",
                                       call.text, at_scale(value, value.scale), unit)};
}

ExpressionTranslator::MaybeSql ExpressionTranslator::text_function(const Expression& call,
                                                                   Operands operands) {
  if (!call.calls("concat,concat_ws,lower,upper,length,char_length,substr,trim,replace,reverse,md5"))
    return std::nullopt;
  if (operands[0].type == Result::bytes && call.calls("length,char_length"))
    return TypedSql{Result::exact, "length(" + operands[0].sql + ")"};
  TypedSql result{Result::text};
  std::vector<std::string> texts;
  for (const TypedSql& operand : call.text == "substr" ? operands.first(1) : operands) {
    texts.push_back(as_text(operand).sql);
    if (!operand.encoding.charset.empty() && !result.encoding.collation.ends_with("_bin"))
      result.encoding = operand.encoding;
  }
  const bool reads_bytes = call.calls("length,md5") && !result.encoding.charset.starts_with("utf8");
  if (reads_bytes && (result.encoding.charset == "ucs2" || result.encoding.charset.starts_with("utf")))
    lacks("the bytes of a character set");
  if (reads_bytes || call.calls("lower,upper")) assume_ascii(as_text(operands[0]));
  if (call.calls("length,char_length"))
    return TypedSql{Result::exact, call.text == "length"
                                       ? spell("octet_length({})", "length(CAST({} AS BLOB))", texts[0])
                                       : "length(" + texts[0] + ")"};
  if (call.text == "concat") {
    result.sql = "(" + sys::join(texts, " || ") + ")";
  } else if (call.text == "concat_ws") {
    std::vector<std::string> parts;
    for (const std::string& text : std::span(texts).subspan(1))
      parts.push_back(fmt::format("coalesce({} || {}, '')", texts[0], text));
    result.sql = fmt::format("substr({}, length({}) + 1)", sys::join(parts, " || "), texts[0]);
  } else if (call.calls("lower,upper")) {
    require_plain_letters(result.encoding.collation);
    result.sql = spell("{}({} COLLATE \"C\")", "{}({})", call.text, texts[0]);
  } else if (call.text == "substr" && operands.size() == 3) {
    result.sql = substring(call, texts[0], operands);
  } else if (call.text == "trim" && (operands.size() == 1 || operands[1].literal.value_or("").size() == 1)) {
    const std::string_view name = call.detail == "leading"    ? "ltrim"
                                  : call.detail == "trailing" ? "rtrim"
                                  : is_sqlite()               ? "trim"
                                                              : "btrim";
    result.sql = fmt::format("{}({}, {})", name, texts[0], texts.size() > 1 ? texts[1] : "' '");
  } else if (call.text == "replace" && operands.size() == 3) {
    result.sql = "replace(" + sys::join(texts, ", ") + ")";
  } else if (call.calls("reverse,md5")) {
    result.sql = spell("{}({})", "", call.text, texts[0]);
  } else {
    return std::nullopt;
  }
  return result;
}

// In MySQL a negative start counts from the end, and a start of 0 or before the text gives an empty string.
std::string ExpressionTranslator::substring(const Expression& call, const std::string& text,
                                            Operands operands) {
  const auto is_positive = [&](std::size_t i) {
    return call.operands[i].kind == Expression::Kind::number &&
           sys::to_number<int>(call.operands[i].text) > 0;
  };
  std::string start = as_integer(operands[1]);
  std::string count = as_integer(operands[2]);
  if (!is_positive(1)) {
    start = fmt::format(
        "(CASE WHEN {0} > length({1}) OR {0} < -length({1}) THEN length({1}) + 1 WHEN {0} > 0 THEN {0} ELSE "
        "length({1}) + {0} + 1 END)",
        start, text);
  }
  if (!is_positive(2))
    count =
        fmt::format("(CASE WHEN {0} < 0 THEN 0 WHEN {0} > 1073741823 THEN 1073741823 ELSE {0} END)", count);
  return spell("substr({}, CAST({} AS integer), CAST({} AS integer))", "substr({}, {}, {})", text, start,
               count);
}

ExpressionTranslator::MaybeSql ExpressionTranslator::date_function(const Expression& call,
                                                                   Operands operands) {
  const TypedSql& value = operands[0];
  if (call.calls("unix_timestamp") && value.type == Result::timestamp) {
    return TypedSql{Result::exact,
                    spell("CAST(extract(epoch FROM {0}) AS numeric)",
                          "CAST(strftime('%s', substr({0}, 1, 19)) || substr({0}, 21, {1}) AS INTEGER)",
                          value.sql, value.scale),
                    value.scale};
  }
  if (call.calls("date"))
    return TypedSql{Result::date, spell("CAST({} AS date)", "substr({}, 1, 10)", as_moment(value).sql)};
  if (call.calls("to_days")) {
    return TypedSql{Result::exact,
                    spell("(CAST({} AS date) - DATE '0001-01-01' + 366)",
                          "CAST(julianday(substr({}, 1, 10)) - 1721059.5 AS INTEGER)", as_moment(value).sql)};
  }
  for (const auto& [part, start, size] : kDateParts) {
    if (call.text != part) continue;
    return TypedSql{Result::exact,
                    spell("CAST(floor(extract({1} FROM {0})) AS integer)",
                          "CAST(substr({0}, {2}, {3}) AS INTEGER)", as_datetime(value), part, start, size)};
  }
  return std::nullopt;
}

// SQLite's months overflow into the next, where the others stop at the last day.
TypedSql ExpressionTranslator::date_arithmetic(const Expression& call, const TypedSql& start) {
  const std::string& unit = call.operands[1].detail;
  const auto is_unit = [&](std::string_view units) {
    return std::ranges::count(sys::split(units, ','), unit) > 0;
  };
  const TypedSql amount = as_exact(translate(call.operands[1].operands.at(0)));
  if (amount.scale > 0 ||
      !is_unit(is_sqlite() ? "day,hour,minute,second" : "year,month,week,day,hour,minute,second"))
    lacks("an interval");
  const TypedSql moment = as_moment(start);
  const std::string sql =
      spell("({0} {1} {2} * INTERVAL '1 {3}')",
            "(datetime(substr({0}, 1, 19), ({1}{2}) || ' {3}s') || substr({0}, 20))", as_datetime(moment),
            call.text == "date_add" ? "+" : "-", as_integer(amount), unit);
  if (!is_volatile_)
    guard(spell("{0} BETWEEN TIMESTAMP '0001-01-01' AND TIMESTAMP '9999-12-31'", "{0} >= '0001'", sql));
  if (moment.type == Result::datetime || is_unit("hour,minute,second"))
    return {Result::datetime, sql, moment.scale};
  return {Result::date, spell("CAST({} AS date)", "substr({}, 1, 10)", sql)};
}

ExpressionTranslator::MaybeSql ExpressionTranslator::volatile_function(const Expression& call) {
  const unsigned scale =
      call.operands.empty() ? 0 : std::min(6U, sys::to_number<unsigned>(call.operands[0].text).value_or(0));
  if (call.calls("now") && scope_.now) {
    const std::string now = scope_.now();
    return as_moment(
        {.type = Result::text, .literal = now.substr(0, now.find('.') + (scale > 0 ? scale + 1 : 0))});
  }
  const bool has_no_operands = call.operands.empty();
  MaybeSql result;
  if (call.calls("now,utc_timestamp")) {
    const bool is_local = call.text == "now";
    result = {Result::datetime,
              spell(is_local ? "CAST({0} AS timestamp)" : "({0} AT TIME ZONE 'UTC')",
                    scale == 0 ? "strftime('%Y-%m-%d %H:%M:%S.000000', 'now'{1})"
                               : "strftime('%Y-%m-%d %H:%M:%f000', 'now'{1})",
                    statement_time(scale), is_local ? ", 'localtime'" : ""),
              scale};
  }
  if (call.calls("curtime") && has_no_operands)
    result = {Result::time, spell("CAST(CAST({} AS time) AS interval)", "", statement_time(0))};
  if (call.calls("unix_timestamp") && has_no_operands)
    result = {Result::exact, spell("CAST(floor(extract(epoch FROM statement_timestamp())) AS bigint)", "")};
  if (call.calls("uuid")) result = {Result::text, spell("CAST(gen_random_uuid() AS text)", "")};
  if (call.calls("rand") && has_no_operands) result = {Result::real, spell("random()", "")};
  if (call.calls("uuid_to_bin") && !has_no_operands && call.operands[0].calls("uuid"))
    result = {Result::bytes, spell("uuid_send(gen_random_uuid())", "")};
  is_volatile_ |= result.has_value();
  return result;
}

ExpressionTranslator::MaybeSql ExpressionTranslator::json_function(const Expression& call,
                                                                   Operands operands) {
  if (call.calls("json_array,json_object") && operands.empty())
    return TypedSql{Result::json,
                    spell("CAST('{}' AS json)", "'{}'", call.text == "json_array" ? "[]" : "{}")};
  if (call.calls("json_valid") && operands.size() == 1) {
    // PostgreSQL has no such test before version 16, but its cast refuses the same texts with an error.
    return TypedSql{Result::boolean,
                    spell("(json_typeof(CAST({} AS json)) <> '')", "iif({0} IS NULL, NULL, json_valid({0}))",
                          as_text(operands[0]).sql)};
  }
  if (call.calls("json_extract") && operands.size() == 2) return json_member(operands[0], operands[1]);
  const bool is_value = call.calls("json_value") && operands.size() == 2 && call.detail.empty();
  if (!is_value && !(call.calls("json_unquote") && operands.size() == 1 && operands[0].type == Result::json))
    return std::nullopt;
  const std::string member = is_value ? json_member(operands[0], operands[1]).sql : operands[0].sql;
  // MySQL and MariaDB disagree on the JSON_VALUE of true and null.
  if (is_value) {
    guard(spell("json_typeof({}) IN ('string', 'number')", "json_type({}) IN ('text', 'integer', 'real')",
                member));
    inexact_for_ = "members that are neither strings nor numbers";
  }
  return TypedSql{
      .type = Result::text,
      .sql = spell("(CASE json_typeof({0}) WHEN 'string' THEN {0} #>> '{{}}' ELSE CAST({0} AS text) END)",
                   "iif(json_type({0}) = 'text', {0} ->> '$', {0})", member),
      .encoding = {"utf8mb4", "utf8mb4_bin"},
      .is_from_json = true};
}

// Takes a path of plain member names, as in $.address.city.
TypedSql ExpressionTranslator::json_member(const TypedSql& document, const TypedSql& path) {
  const std::string steps = path.literal.value_or("");
  const std::vector<std::string_view> names = sys::split(steps, '.');
  const auto is_plain = [](std::string_view name) {
    return !name.empty() && sys::is_lower_case_word(sys::to_lower(name));
  };
  if (names[0] != "$" || !std::all_of(names.begin() + 1, names.end(), is_plain)) lacks("a JSON path");
  std::string sql = spell("CAST({} AS json)", "{}", as_text(document).sql);
  for (const std::string_view name : std::span(names).subspan(1))
    sql = spell("({} -> '{}')", "({} -> '$.{}')", sql, name);
  // Only PostgreSQL keeps the spaces in an object or an array, and only those of MySQL's JSON are the
  // source's.
  if (is_sqlite() || document.type != Result::json)
    guard(
        spell("json_typeof({}) NOT IN ('object', 'array')", "json_type({}) NOT IN ('object', 'array')", sql));
  return {Result::json, sql};
}

}  // namespace millrace::sink::rel

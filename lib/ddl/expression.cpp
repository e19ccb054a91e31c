#include "ddl/expression.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ddl/token_cursor.hpp"
#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::ddl {
namespace {

using Node = Expression::Kind;

// The functions that walk a tree are recursive, so its height is limited.
constexpr int kMostLevels = 300;

// The precedences of operators, from the loosest.
enum Precedence {
  kOr,
  kXor,
  kAnd,
  kNot,
  kComparison,
  kBitOr,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kBitXor,
  kConcatenation,
  kUnary
};

// A BinaryOperator is one spelling of an operator, with the name that it has in an Expression.
struct BinaryOperator {
  std::string_view phrase;
  std::string_view name;
  Precedence precedence;
};

// Where one phrase starts another, the longer comes first.
// clang-format off
constexpr BinaryOperator kOperators[] = {
    {"OR", "or", kOr}, {"| |", "or", kOr}, {"XOR", "xor", kXor}, {"AND", "and", kAnd}, {"& &", "and", kAnd},
    {"< <", "<<", kShift}, {"> >", ">>", kShift}, {"< = >", "<=>", kComparison}, {"< =", "<=", kComparison},
    {"> =", ">=", kComparison}, {"< >", "<>", kComparison}, {"! =", "<>", kComparison}, {"=", "=", kComparison},
    {"<", "<", kComparison}, {">", ">", kComparison}, {"|", "|", kBitOr}, {"&", "&", kBitAnd}, {"+", "+", kSum},
    {"-", "-", kSum}, {"*", "*", kProduct}, {"/", "/", kProduct}, {"DIV", "div", kProduct},
    {"%", "%", kProduct}, {"MOD", "%", kProduct}, {"^", "^", kBitXor}};
constexpr BinaryOperator kPipes{"| |", "concat", kConcatenation};

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"lcase", "lower"}, {"ucase", "upper"}, {"substring", "substr"}, {"mid", "substr"}, {"ceiling", "ceil"},
    {"octet_length", "length"}, {"lengthb", "length"}, {"character_length", "char_length"}, {"power", "pow"},
    {"dayofmonth", "day"}, {"sha", "sha1"}, {"mod", "%"}, {"isnull", "is null"}, {"nvl", "ifnull"},
    {"current_timestamp", "now"}, {"localtime", "now"}, {"localtimestamp", "now"}, {"current_date", "curdate"},
    {"current_time", "curtime"}, {"adddate", "date_add"}, {"subdate", "date_sub"}};
// clang-format on

constexpr std::string_view kCallsWithoutBrackets =
    "CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP UTC_DATE UTC_TIME UTC_TIMESTAMP "
    "CURRENT_USER";

// An ExpressionParser builds an Expression by precedence climbing. It throws at syntax that it does not know.
class ExpressionParser {
 public:
  ExpressionParser(std::string_view sql, const Dialect& dialect) : in_(sql, dialect) {}

  Expression read_all() {
    Expression whole = read();
    if (!in_.at_end()) in_.unexpected();
    return whole;
  }

 private:
  static Expression call(std::string_view name, Expression operand, std::string detail = "") {
    Expression node = Expression::call(name, {}, std::move(detail));
    node.operands.push_back(std::move(operand));
    return node;
  }

  static Expression call(std::string_view name, Expression left, Expression right) {
    Expression node = call(name, std::move(left));
    node.operands.push_back(std::move(right));
    return node;
  }

  void descend() {
    if (++levels_ > kMostLevels) sys::fail("the expression is nested too deeply");
  }

  std::string word() { return sys::to_lower(in_.name_or_string()); }

  const BinaryOperator* next_operator() const {
    if (in_.dialect().pipes_as_concat && in_.at(kPipes.phrase)) return &kPipes;
    const auto* found =
        std::ranges::find_if(kOperators, [&](const BinaryOperator& each) { return in_.at(each.phrase); });
    return found == std::end(kOperators) ? nullptr : found;
  }

  Expression read(int loosest = kOr) {
    const int levels = levels_;
    descend();
    Expression left = read_prefixed();
    while (true) {
      const BinaryOperator* next = next_operator();
      if (next != nullptr && next->precedence >= loosest) {
        in_.expect(next->phrase);
        left = combine(next->name, std::move(left), read(next->precedence + 1));
      } else if (loosest <= kComparison && in_.peek().is_any("IS NOT IN BETWEEN LIKE REGEXP RLIKE MEMBER")) {
        descend();
        left = read_predicate(std::move(left));
      } else {
        levels_ = levels;
        return left;
      }
    }
  }

  Expression combine(std::string_view name, Expression left, Expression right) {
    if (left.calls("and,or") && left.text == name) {
      left.operands.push_back(std::move(right));
      return left;
    }
    descend();
    if (left.calls("interval")) std::swap(left, right);
    if (right.calls("interval")) name = name == "+" ? "date_add" : "date_sub";
    // In MariaDB's Oracle mode, || passes over a NULL.
    if (name == kPipes.name && in_.dialect().oracle) name = "concat_operator_oracle";
    return call(name, std::move(left), std::move(right));
  }

  Expression read_predicate(Expression left) {
    const bool is_test = in_.accept("IS");
    const bool is_negated = in_.accept("NOT");
    Expression node = call("", std::move(left));
    if (is_test) {
      node.text = in_.accept("UNKNOWN") ? "is null" : "is " + word();
      if (!node.calls("is null,is true,is false")) in_.unexpected();
    } else if (in_.accept("IN (")) {
      node.text = "in";
      read_list(node);
    } else if (in_.accept("MEMBER OF (")) {
      node.text = "member of";
      read_list(node);
    } else {
      if (!in_.peek().is_any("BETWEEN LIKE REGEXP RLIKE")) in_.unexpected();
      node.text = in_.accept("RLIKE") ? "regexp" : word();
      node.operands.push_back(read(kBitOr));
      if (in_.accept(node.text == "between" ? "AND" : "ESCAPE")) node.operands.push_back(read(kBitOr));
      if (node.text == "between" && node.operands.size() != 3) in_.unexpected();
    }
    return is_negated ? call("not", std::move(node)) : node;
  }

  // Reads operands up to and including the closing bracket.
  void read_list(Expression& node) {
    do {
      node.operands.push_back(read());
    } while (in_.accept(","));
    in_.expect(")");
  }

  Expression read_prefixed() {
    if (in_.accept("NOT")) return call("not", read(in_.dialect().high_not_precedence ? kUnary : kNot));
    if (in_.accept("!")) return call("not", read(kUnary));
    if (in_.accept("~")) return call("~", read(kUnary));
    if (in_.accept("+")) return read(kUnary);
    if (in_.accept("BINARY")) return call("cast", read(kUnary), "binary");
    if (in_.accept("-")) {
      Expression operand = read(kUnary);
      if (operand.kind != Node::number || operand.text.starts_with('-'))
        return call("negate", std::move(operand));
      return {Node::number, "-" + operand.text};
    }
    Expression node = read_primary();
    if (in_.accept("- >")) {
      const bool unquotes = in_.accept(">");
      node = call("json_extract", std::move(node), read_primary());
      if (unquotes) node = call("json_unquote", std::move(node));
    }
    return in_.accept("COLLATE") ? call("collate", std::move(node), word()) : node;
  }

  Expression read_primary() {
    const Token::Kind next = in_.peek(1).kind;
    std::string prefix;
    if ((next == Token::Kind::string || next == Token::Kind::bytes) &&
        (in_.peek().text.starts_with('_') || in_.peek().is_any("N DATE TIME TIMESTAMP"))) {
      prefix = in_.accept("N") ? "_utf8mb3" : word();
    }
    if (in_.peek().kind == Token::Kind::string) {
      Expression literal{Node::string, "", {}, prefix};
      while (in_.peek().kind == Token::Kind::string) literal.text += in_.take().value;
      return literal;
    }
    if (in_.peek().kind == Token::Kind::bytes) return {Node::bytes, std::string(in_.take().text), {}, prefix};
    if (in_.peek().kind == Token::Kind::number) return {Node::number, std::string(in_.take().text)};
    if (in_.accept("NULL")) return {};
    if (in_.accept_any("TRUE FALSE")) return {Node::boolean, in_.previous().is("TRUE") ? "TRUE" : "FALSE"};
    if (in_.accept("CASE")) return read_case();
    if (in_.accept("NEXT VALUE FOR")) return call("nextval", read_name());
    if (in_.accept("PREVIOUS VALUE FOR")) return call("lastval", read_name());
    if (in_.accept("INTERVAL")) {
      Expression amount = read();
      return call("interval", std::move(amount), word());
    }
    if (in_.accept("(")) {
      Expression row = Expression::call("row", {});
      read_list(row);
      return row.operands.size() == 1 ? std::move(row.operands[0]) : std::move(row);
    }
    const bool is_call = in_.peek(1).is("(") || in_.peek().is_any(kCallsWithoutBrackets);
    return is_call ? read_call() : read_name();
  }

  Expression read_name() {
    Expression name{Node::column};
    do {
      name.offset = in_.offset_of(in_.peek());
      name.detail = std::exchange(name.text, in_.name());
    } while (in_.accept("."));
    return name;
  }

  Expression read_case() {
    Expression node = Expression::call("case", {});
    const std::optional<Expression> subject = in_.at("WHEN") ? std::nullopt : std::optional(read());
    // The subject is copied for each branch, so nesting would grow the tree exponentially.
    if (subject && std::ranges::any_of(subject->nodes(), [](auto* each) { return each->calls("case"); }))
      in_.unexpected();
    while (in_.accept("WHEN")) {
      node.operands.push_back(subject ? call("=", *subject, read()) : read());
      in_.expect("THEN");
      node.operands.push_back(read());
    }
    node.operands.push_back(in_.accept("ELSE") ? read() : Expression());
    in_.expect("END");
    return node;
  }

  Expression read_call() {
    Expression node = Expression::call(word(), {});
    if (!sys::is_lower_case_word(node.text)) in_.unexpected();
    // The tree gives these names to operators, whose operands its readers count on.
    if (node.calls("and,between,case,collate,div,in,interval,like,negate,not,or,regexp,xor"))
      in_.unexpected();
    for (const auto& [synonym, name] : kSynonyms) {
      if (node.text == synonym) node.text = name;
    }
    if (!in_.accept("(") || in_.accept(")")) return node;
    if (node.calls("extract,timestampadd,timestampdiff,get_format")) {
      node.detail = word();
      in_.expect(node.text == "extract" ? "FROM" : ",");
    }
    if (node.calls("trim")) return read_trim();
    if (node.calls("position")) {
      node = call("locate", read(kBitOr));
      in_.expect("IN");
    }
    do {
      node.operands.push_back(read());
    } while (!node.calls("convert") && in_.accept_any(", FROM FOR"));
    if (in_.accept("USING")) {
      node.detail = word();
    } else if (node.calls("cast,convert,json_value") && in_.accept_any("AS , RETURNING")) {
      if (node.text == "convert") node.text = "cast";
      node.detail = read_cast_type();
    }
    in_.expect(")");
    if (node.calls("date_add,date_sub") && !node.operands.back().calls("interval"))
      node.operands.back() = call("interval", std::move(node.operands.back()), "day");
    return node;
  }

  // The operands are the text, and then the string to remove if one is given.
  Expression read_trim() {
    const std::string side = in_.peek().is_any("BOTH LEADING TRAILING") ? word() : "both";
    in_.accept("FROM");
    Expression node = call("trim", read(), side);
    if (in_.accept("FROM")) node.operands.insert(node.operands.begin(), read());
    in_.expect(")");
    return node;
  }

  std::string read_cast_type() {
    std::string type;
    while (!in_.at(")") && !in_.peek().is_any("NULL DEFAULT ERROR")) {
      if (in_.accept("(")) {
        type += fmt::format("({}", in_.number());
        if (in_.accept(",")) type += fmt::format(",{}", in_.number());
        in_.expect(")");
        type += ')';
      } else if (in_.peek().kind == Token::Kind::word) {
        type.append(type.empty() ? "" : " ").append(in_.accept("CHARACTER SET") ? "charset" : word());
      } else {
        in_.unexpected();
      }
    }
    return type;
  }

  TokenCursor in_;
  int levels_ = 0;
};

std::string case_sql(const std::vector<std::string>& parts) {
  std::string sql = "(CASE";
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2)
    sql += fmt::format(" WHEN {} THEN {}", parts[i], parts[i + 1]);
  return sql + " ELSE " + parts.back() + " END)";
}

std::string call_sql(const Expression& call) {
  const auto& [name, detail] = std::tie(call.text, call.detail);
  std::vector<std::string> parts;
  for (const Expression& operand : call.operands) parts.push_back(to_sql(operand));
  if (parts.empty()) return name + "()";
  const std::string all = sys::join(parts, ", ");
  const std::string rest = sys::join(std::span(parts).subspan(1), ", ");
  if (std::ranges::count(kOperators, name, &BinaryOperator::name) > 0 || name == "regexp")
    return "(" + sys::join(parts, " " + name + " ") + ")";
  if (call.calls("not,~,negate")) return fmt::format("({} {})", name == "negate" ? "-" : name, all);
  if (name.starts_with("is ")) return fmt::format("({} {})", all, name);
  if (call.calls("in,member of")) return fmt::format("({} {} ({}))", parts[0], name, rest);
  if (call.calls("between,like")) {
    const std::string_view word = name == "like" ? " escape " : " and ";
    return fmt::format("({} {} {})", parts[0], name, sys::join(std::span(parts).subspan(1), word));
  }
  if (name == "case") return case_sql(parts);
  if (name == "interval") return fmt::format("interval {} {}", all, detail);
  if (name == "collate") return fmt::format("({} collate {})", all, quote_name(detail));
  // MySQL cannot read back its own print of TRIM(BOTH FROM a).
  if (name == "trim" && parts.size() == 1)
    return fmt::format("{}trim({})", detail == "leading" ? "l" : detail == "trailing" ? "r" : "", all);

  if (name == "trim") return fmt::format("trim({} {} from {})", detail, rest, parts[0]);
  if (call.calls("nextval,lastval") && !call.operands[0].detail.empty())
    return fmt::format("{}({}.{})", name, quote_name(call.operands[0].detail), all);
  if (detail.empty()) return fmt::format("{}({})", name, all);
  if (call.calls("extract,timestampadd,timestampdiff,get_format"))
    return fmt::format("{}({}{} {})", name, detail, name == "extract" ? " from" : ",", all);
  const std::string_view word = name == "cast" ? "as" : name == "json_value" ? "returning" : "using";
  return fmt::format("{}({} {} {})", name, all, word, detail);
}

}  // namespace

bool Expression::calls(std::string_view names) const {
  return kind == Kind::call && std::ranges::count(sys::split(names, ','), text) > 0;
}

std::vector<const Expression*> Expression::nodes() const {
  std::vector<const Expression*> all = {this};
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const Expression& operand : all[i]->operands) all.push_back(&operand);
  }
  return all;
}

std::optional<Expression> parse_expression(std::string_view sql, const Dialect& dialect) try {
  return ExpressionParser(sql, dialect).read_all();
} catch (const sys::Error&) {
  return std::nullopt;
}

std::string to_sql(const Expression& expression) {
  const std::string prefix = expression.detail.empty() ? "" : expression.detail + " ";
  switch (expression.kind) {
    case Node::null:
      return "NULL";
    case Node::string:
      return prefix + quote_bytes(expression.text);
    case Node::column:
      return quote_name(expression.text);
    case Node::call:
      return call_sql(expression);
    default:
      return prefix + expression.text;
  }
}

std::vector<Token> columns_in(std::string_view sql) {
  const std::optional<Expression> tree = parse_expression(sql);
  std::vector<std::size_t> offsets;
  for (const Expression* node : tree ? tree->nodes() : std::vector<const Expression*>()) {
    if (node->kind == Node::column) offsets.push_back(node->offset);
  }
  std::ranges::sort(offsets);
  const std::vector<Token> tokens = tokenize(sql, {});
  std::vector<Token> columns;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    const auto offset = static_cast<std::size_t>(tokens[i].text.data() - sql.data());
    if (tree ? std::ranges::binary_search(offsets, offset) : tokens[i].is_name() && !tokens[i + 1].is("("))
      columns.push_back(tokens[i]);
  }
  return columns;
}

}  // namespace millrace::ddl

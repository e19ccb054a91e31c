#include <algorithm>

#include "mysql/quote.hpp"
#include "sink/target.hpp"
#include "sink/targets/mysql/rows/literal_writer.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink::my {
namespace {

using changes::Json;

// MySQL prints a double without an exponent only within this many places of the point, and its parser is
// exact for this many digits.
constexpr int kPlainPlaces = 15;
constexpr std::size_t kLongestExactInteger = 18;

// Returns the digits of a number without its leading and trailing zeros.
std::string significant_digits(std::string_view number) {
  std::string digits(number.substr(0, number.find_first_of("eE")));
  std::erase_if(digits, [](char c) { return c == '-' || c == '.'; });
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits.erase(0, digits.find_first_not_of('0'));
}

// Whether MySQL would print some double as `number`, which has a point and no exponent.
bool prints_a_double(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  const bool is_whole = number.ends_with(".0");
  if (number.ends_with('0') && !is_whole) return false;
  if (is_whole && number.size() - 2 > kPlainPlaces) return false;
  if (number.starts_with("0." + std::string(kPlainPlaces, '0'))) return false;
  char shortest[32];
  const double nearest = sys::to_number<double>(number).value_or(0);
  const char* end = std::to_chars(shortest, std::end(shortest), nearest, std::chars_format::scientific).ptr;
  return significant_digits({shortest, static_cast<std::size_t>(end - shortest)}) ==
         significant_digits(number);
}

// Returns an SQL literal for a JSON number, or "" if MySQL parses the number's text exactly.
std::string exact_number(const std::string& number) {
  if (number.find_first_of("eE") != std::string::npos) return number;
  if (number.find('.') == std::string::npos) {
    return sys::to_number<std::int64_t>(number) || sys::to_number<std::uint64_t>(number) ? "" : number;
  }
  if (!prints_a_double(number)) return number;
  return number.size() > kPlainPlaces ? number + "e0" : "";
}

// A quick scan, so that most documents need not be parsed.
bool may_hold_inexact_number(std::string_view text) {
  std::size_t digits = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (digits > kLongestExactInteger || (digits > 0 && (c == '.' || c == 'e' || c == 'E'))) return true;
    digits = c >= '0' && c <= '9' ? digits + 1 : 0;
    if (c != '"') continue;
    for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1U : 0U;
  }
  return digits > kLongestExactInteger;
}

void append_correction(std::string& sql, std::string_view path, const std::string& value) {
  if (value.empty()) return;
  sql += ',';
  mysql::append_string(sql, path);
  sql.append(",").append(value);
}

void correct_numbers(std::string& sql, const Json& node, std::string& path) {
  if (node.kind == Json::Kind::number) append_correction(sql, path, exact_number(node.text));
  const std::size_t length = path.size();
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    if (node.kind == Json::Kind::array) {
      path += fmt::format("[{}]", i);
    } else {
      sys::append_json_string(path += '.', node.children[i].name);
    }
    correct_numbers(sql, node.children[i], path);
    path.resize(length);
  }
}

[[noreturn]] void fail_path() { throw Rejected("a JSON value lacks an element that it gives a type"); }

// Returns the element at a path such as .a."b c"[2]. The recursion is no deeper than the document.
const Json& follow(const Json& node, std::string_view path) {
  if (path.empty()) return node;
  if (node.children.empty()) fail_path();
  std::size_t end = std::min(path.find_first_of(".[", 1), path.size());
  if (path[0] == '[') {
    const auto index = sys::to_number<std::size_t>(path.substr(1, end - 2));
    if (!index || *index >= node.children.size()) fail_path();
    return follow(node.children[*index], path.substr(end));
  }
  if (!path.starts_with(".\"")) return follow(node[path.substr(1, end - 1)], path.substr(end));
  for (end = 2; end < path.size() && path[end] != '"'; ++end) end += path[end] == '\\' ? 1U : 0U;
  return follow(node[Json::parse(path.substr(1, end)).text], path.substr(end + 1));
}

// Returns the SQL type that MySQL prints as `code` for a value of `size` bytes, or "".
std::string opaque_type(std::string_view code, std::size_t size) {
  if (code == "type16") return fmt::format("BIT({})", 8 * size);
  if (code == "type254") return fmt::format("BINARY({})", size);
  if (code == "type249") return "TINYBLOB";
  if (code == "type250") return "MEDIUMBLOB";
  if (code == "type251") return "LONGBLOB";
  return code == "type252" ? "BLOB" : "";
}

// MySQL prints binary values in JSON as "base64:type15:AP8=". A hex literal has type 15. Any other type can
// only come from a column, which JSON_TABLE provides.
std::string opaque_value(std::string_view printed) {
  auto parts = sys::split(printed, ':');
  parts.resize(3);
  std::string base64(parts[2]);
  std::erase(base64, '\n');
  const auto bytes = sys::decode_base64(base64);
  const std::string type = bytes ? opaque_type(parts[1], bytes->size()) : "";
  if (!bytes || (type.empty() && parts[1] != "type15"))
    throw Rejected("a JSON value holds bytes of a type that SQL cannot put there");
  std::string literal = "X'";
  sys::append_hex(literal, *bytes);
  literal += '\'';
  if (type.empty()) return literal;
  if (type.starts_with("BIT")) literal = "CAST(" + literal + " AS UNSIGNED)";
  return fmt::format(
      "JSON_EXTRACT((SELECT JSON_ARRAY(b) FROM JSON_TABLE(JSON_ARRAY({}),'$[0]'"
      " COLUMNS(b {} PATH '$' ERROR ON ERROR)) t),'$[0]')",
      literal, type);
}

// MySQL loses 8 of every 32 hours of a TIME when it stores it in JSON.
void check_time(std::string_view time) {
  if (time.starts_with('-')) time.remove_prefix(1);
  if (sys::to_number<unsigned>(time.substr(0, time.find(':'))) >= 32U) {
    throw Rejected("a JSON value holds a TIME of 32 hours or more, which MySQL would not store unchanged");
  }
}

std::string typed_value(const Json& value, std::string_view type) {
  if (value.kind == Json::Kind::number) {
    const std::size_t point = value.text.find('.');
    return point == std::string::npos ? fmt::format("CAST({} AS DECIMAL(65))", value.text) : value.text;
  }
  if (type == "time") check_time(value.text);
  const std::string_view cast = type == "date"                              ? "DATE"
                                : type == "time"                            ? "TIME(6)"
                                : type == "datetime" || type == "timestamp" ? "DATETIME(6)"
                                                                            : "";
  if (cast.empty()) return opaque_value(value.text);
  std::string text;
  mysql::append_string(text, value.text);
  return fmt::format("CAST({} AS {})", text, cast);
}

}  // namespace

std::string json_corrections(std::string_view text, const Json& types) {
  std::string sql;
  if (types.children.empty() && !may_hold_inexact_number(text)) return sql;
  const Json document = Json::parse(text);
  std::string path = "$";
  correct_numbers(sql, document, path);
  for (const Json& typed : types.children) {
    const std::string_view place = typed["path"].text;
    if (!place.starts_with('$')) fail_path();
    append_correction(sql, place, typed_value(follow(document, place.substr(1)), typed["type"].text));
  }
  return sql;
}

}  // namespace millrace::sink::my

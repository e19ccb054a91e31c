#include "batch/input/columns.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>

#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::batch {
namespace {

// Translates Perl's escapes, such as \d, into a POSIX regular expression. POSIX has different escapes, and
// none inside [...].
class PosixPattern {
 public:
  static std::string of(std::string_view perl) { return PosixPattern(perl).text_; }

 private:
  explicit PosixPattern(std::string_view perl) : rest_(perl) {
    while (!rest_.empty()) {
      if (rest_.size() > 1 && rest_.starts_with('\\')) {
        translate_escape();
      } else if (in_brackets_ && rest_.starts_with("[:") && rest_.find(":]") != std::string::npos) {
        text_ += take(rest_.find(":]") + 2);
      } else if (!in_brackets_ && rest_.starts_with('[')) {
        text_ += take(rest_.starts_with("[^") ? 2 : 1);
        if (rest_.starts_with(']')) text_ += take(1);
        in_brackets_ = true;
      } else {
        in_brackets_ &= !rest_.starts_with(']');
        text_ += take(1);
      }
    }
  }

  std::string_view take(std::size_t size) { return std::exchange(rest_, rest_.substr(size)).substr(0, size); }

  void translate_escape() {
    constexpr std::string_view kClassNames[] = {"[:digit:]", "[:space:]", "[:blank:]", "[:alnum:]_"};
    const auto byte = static_cast<unsigned char>(take(2).back());
    const auto letter = static_cast<char>(byte);
    const bool negated = std::isupper(byte) != 0;
    const std::size_t named = std::string_view("dshw").find(static_cast<char>(std::tolower(byte)));
    if (named != std::string::npos && !(negated && in_brackets_)) {
      text_ += in_brackets_ ? std::string(kClassNames[named])
                            : fmt::format("[{}{}]", negated ? "^" : "", kClassNames[named]);
    } else if (const std::size_t control = std::string_view("tnrf").find(letter);
               control != std::string::npos) {
      text_ += "\t\n\r\f"[control];
    } else if (const char code = letter == 'x' ? take_code(16) : letter == '0' ? take_code(8) : '\0') {
      add_literal(code);
    } else if (std::isalnum(byte) == 0) {
      add_literal(letter);
    } else {
      sys::fail_usage("--colsep: \\{} is not supported there", letter);
    }
  }

  // 0 if no digit follows.
  char take_code(int base) {
    const std::string_view digits = rest_.substr(0, 2);
    unsigned code = 0;
    take(static_cast<std::size_t>(std::from_chars(digits.begin(), digits.end(), code, base).ptr -
                                  digits.begin()));
    return static_cast<char>(code);
  }

  void add_literal(char c) {
    if (std::string_view(in_brackets_ ? "[]^-" : ".[()*+?{|^$\\").find(c) == std::string::npos) {
      text_ += c;
    } else {
      text_ += in_brackets_ ? fmt::format("[.{}.]", c) : fmt::format("\\{}", c);
    }
  }

  std::string_view rest_;
  std::string text_;
  bool in_brackets_ = false;
};

constexpr std::string_view kUsualSeparators = ",;\t|";

bool is_usual(char separator) { return kUsualSeparators.find(separator) != std::string::npos; }
std::string spelled(char separator) { return separator == '\t' ? "\\t" : std::string(1, separator); }

std::size_t count_outside_quotes(std::string_view record, char wanted) {
  std::size_t count = 0;
  bool is_quoted = false;
  for (const char c : record) {
    is_quoted ^= c == '"';
    if (c == wanted && !is_quoted) ++count;
  }
  return count;
}

// The parser returns a view into the line, unless it had to undouble quotes.
bool was_quoted(std::string_view field, std::string_view line) {
  const bool in_line = !std::less()(field.begin(), line.begin()) && std::less()(field.begin(), line.end());
  return !in_line || (field.begin() != line.begin() && field.begin()[-1] == '"');
}

}  // namespace

ColumnSplitter::ColumnSplitter(const RowFormat& format)
    : separator_(PosixPattern::of(format.column_separator)),
      csv_(format.csv),
      has_header_(format.header),
      trims_(!separator_.empty()),
      is_given_(!separator_.empty()) {
  if (csv_) {
    if (separator_.size() > 1) sys::fail_usage("with --csv, --colsep must be one character");
    parser_ = sys::CsvParser(csv_separator());
  } else if (separator_.size() > 1) {
    compile(format.column_separator);
  } else if (separator_.empty() && has_header_) {
    separator_.push_back('\t');
  }
}

void ColumnSplitter::FreePattern::operator()(regex_t* pattern) const {
  ::regfree(pattern);
  delete pattern;
}

void ColumnSplitter::compile(std::string_view spelling) {
  auto pattern = std::make_unique<regex_t>();
  if (::regcomp(pattern.get(), separator_.c_str(), REG_EXTENDED) != 0) {
    sys::fail_usage("--colsep: '{}' is not an extended regular expression", spelling);
  }
  pattern_.reset(pattern.release());
  if (::regexec(pattern_.get(), "", 0, nullptr, 0) == 0) {
    sys::fail_usage("--colsep: '{}' matches the empty text: put \\ before each | * or ?", spelling);
  }
}

bool ColumnSplitter::take_separator_line(std::string_view record) {
  if (record.size() > 2 && record.starts_with('"') && record.ends_with('"'))
    record = record.substr(1, record.size() - 2);
  const bool has_columns = csv_ || !separator_.empty();
  if (!has_columns || record.size() < 5 || !sys::equal_ignoring_case(record.substr(0, 4), "sep="))
    return false;
  const char named = record[4];
  if (record.find_first_not_of(named, 4) != std::string::npos || !is_usual(named)) return false;
  if (pattern_) return true;
  if (is_given_ && separator_.front() != named)
    sys::fail("the file says that '{0}' separates its columns: say --colsep '{0}'", spelled(named));
  separator_.assign(1, named);
  parser_ = sys::CsvParser(named);
  is_given_ = true;
  return true;
}

void ColumnSplitter::study_first(std::string_view record) {
  is_file_ = true;
  // Spreadsheets in many countries save "CSV" with semicolons, and then every {2} would be empty or wrong.
  const bool is_checked =
      csv_ ? !is_given_ : is_given_ && separator_.size() == 1 && is_usual(separator_.front());
  const char ours = csv_separator();
  const std::size_t enough = count_outside_quotes(record, ours);
  for (const char other : is_checked && (csv_ || enough == 0) ? kUsualSeparators : "") {
    if (other == ours || count_outside_quotes(record, other) < std::max<std::size_t>(enough, 1)) continue;
    sys::fail(
        "the columns seem to be separated by '{0}' and not by '{1}': say --colsep '{0}', or else --colsep "
        "{2}",
        spelled(other), spelled(ours), csv_ ? "," : "'[" + spelled(ours) + "]'");
  }
  if (!csv_ || trims_) return;
  // If the header has spaces after its commas, the spaces in the rows are not data either.
  const auto is_padded = [](const std::string& name) { return sys::trim(name) != name; };
  trims_ = has_header_ && std::ranges::any_of(split_csv(record), is_padded);
}

std::vector<std::string> ColumnSplitter::split(std::string_view record) {
  if (csv_) return split_csv(record);
  if (separator_.empty()) return {std::string(record)};
  std::vector<std::string> columns;
  for (;;) {
    const auto [start, end] = find_separator(record);
    columns.emplace_back(trims_ ? sys::trim(record.substr(0, start)) : record.substr(0, start));
    require_no_quotes(columns.back());
    if (start == std::string::npos) return columns;
    record.remove_prefix(end);
  }
}

// Without --csv, the quotes that a spreadsheet wrote would be passed on, and "Doe, Jo" would be two columns.
void ColumnSplitter::require_no_quotes(std::string_view column) const {
  if (!is_file_ || !column.starts_with('"') || separator_.size() > 1 || !is_usual(separator_.front())) return;
  if (!column.ends_with('"') && std::ranges::count(column, '"') % 2 == 0) return;  // "Jo" Doe is no CSV.
  sys::fail("a column starts with a quote, as in CSV: add --csv, or keep the quotes with --colsep '[{}]'",
            spelled(separator_.front()));
}

std::vector<std::string> ColumnSplitter::split_csv(std::string_view record) {
  const std::string line = std::string(record) + '\n';
  if (parser_.parse(line) == 0) sys::fail("a quote is never closed");
  std::vector<std::string> columns;
  for (const std::string_view field : parser_.fields())
    columns.emplace_back(trims_ && !was_quoted(field, line) ? sys::trim(field) : field);
  return columns;
}

std::pair<std::size_t, std::size_t> ColumnSplitter::find_separator(std::string_view text) const {
  if (!pattern_) {
    const std::size_t start = text.find(separator_.front());
    return {start, start + 1};
  }
  regmatch_t match{.rm_so = 0, .rm_eo = static_cast<regoff_t>(text.size())};
  if (::regexec(pattern_.get(), text.data(), 1, &match, REG_STARTEND) != 0 || match.rm_eo == match.rm_so) {
    return {std::string::npos, std::string::npos};
  }
  return {match.rm_so, match.rm_eo};
}

}  // namespace millrace::batch

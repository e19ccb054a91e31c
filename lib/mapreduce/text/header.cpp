#include "mapreduce/text/header.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include "mapreduce/errors.hpp"
#include "mapreduce/text/row_reader.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

std::string options_for_separator(char separator) {
  if (separator == ',') return "--csv";
  return separator == '\t' ? "-t '\\t'" : fmt::format("--csv -t {}", sys::shell_quote({&separator, 1}));
}

// Empty unless the header is one name with a usual separator in it.
std::string guess_separator(const FileHeader& header, const TextFormat& format) {
  for (const char separator : {';', '\t', '|', ','}) {
    if (header.names.size() > 1 || separator == format.separator ||
        header.text.find(separator) == std::string::npos)
      continue;
    return fmt::format("if its separator is {}, use {}", excerpt({&separator, 1}),
                       options_for_separator(separator));
  }
  return {};
}

std::string guess_remedy(const FileHeader& header, const TextFormat& format) {
  if (std::string remedy = guess_separator(header, format); !remedy.empty()) return remedy;
  if (header.text.starts_with('#') && format.comment.empty())
    return "if that line is a comment, use --comment '#'";
  if (header.names.size() == 1 && header.names[0].find(' ') != std::string::npos && format.separator == '\t')
    return "if blanks separate its columns, use -W, and if it is a title, pass over it with --skip";
  if (!format.csv && header.text.find('"') != std::string::npos) return "for quoted names, use --csv";
  return "check the name, and remove any title above the header, or pass over it with --skip";
}

// Equal for names that differ only in letter case or in how accents are composed. Text that is not UTF-8
// stays as it is.
std::string fold_case(const std::string& name) {
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(name.data()), static_cast<utf8proc_ssize_t>(name.size()),
      &folded, static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(folded, std::free);
  return size < 0 ? name : std::string(folded, folded + size);
}

std::optional<std::size_t> find_name(const std::string& wanted, const FileHeader& header,
                                     const InputFile& input) {
  for (const bool exactly : {true, false}) {
    const auto matches = [&](const std::string& name) {
      return exactly ? name == wanted : fold_case(name) == fold_case(wanted);
    };
    const auto found = std::find_if(header.names.begin(), header.names.end(), matches);
    if (found == header.names.end()) continue;
    if (std::any_of(found + 1, header.names.end(), matches)) {
      refuse("{}:{}: the header has two columns named {}: give its number, like '#{}'", input.name,
             header.lines, excerpt(wanted), found - header.names.begin() + 1);
    }
    return static_cast<std::size_t>(found - header.names.begin());
  }
  return std::nullopt;
}

std::optional<std::size_t> find_place(std::string_view text, const FileHeader& header,
                                      const TextFormat& format) {
  const std::uint32_t number = sys::to_number<std::uint32_t>(text).value_or(0);
  if (number == 0 || (format.header && number > header.names.size())) return std::nullopt;
  return number - 1;
}

void skip_separator_line(LineReader& lines, const TextFormat& format) {
  const std::string_view text = lines.next();
  const std::string_view line = text.substr(0, text.find('\n') + 1);
  lines.put_back(text.size() - (is_separator_line(line, format, lines.name()) ? line.size() : 0));
}

}  // namespace

bool is_separator_line(std::string_view line, const TextFormat& format, const std::string& name) {
  if (!line.empty()) line.remove_suffix(1);
  if (line.size() == 7 && line.starts_with('"') && line.ends_with('"')) line = line.substr(1, 5);
  if (line.size() != 5 || !sys::equal_ignoring_case(line.substr(0, 4), "sep=")) return false;
  if (line.back() == format.separator) return true;
  refuse("{}: the line {} names its separator: use {}", name, excerpt(line),
         options_for_separator(line.back()));
}

FileHeader read_header(LineReader& lines, const TextFormat& format) try {
  lines.skip_lines(format.skip);
  if (!format.raw && (format.csv || format.header || format.separator != '\t'))
    skip_separator_line(lines, format);
  FileHeader header;
  if (format.header) {
    RowReader rows(lines, format);
    if (rows.next_filled()) {
      header.text = rows.text();
      for (const std::string_view field : rows.fields()) {
        header.names.emplace_back(sys::trim(field));
        header.has_spaced_names |= header.names.back() != field;
      }
      rows.stop();
    }
  }
  header.lines = lines.lines_taken();
  // Excel for the Mac wrote CR after rows and LF within cells, so such a file has more than one line.
  if (header.text.find('\r') < header.text.find('"')) lines.refuse_carriage_returns();
  return header;
} catch (const std::bad_alloc&) {
  sys::fail("{}", sys::out_of_memory(lines.name() + ": the first record"));
}

FileHeader read_header(const InputFile& input, const TextFormat& format) {
  ProgressReporter unwatched;
  LineReader lines(input, 0, input.size, format, unwatched);
  return read_header(lines, format);
}

std::size_t find_column(const std::string& column, const FileHeader& header, const InputFile& input,
                        const TextFormat& format) {
  const std::optional<std::size_t> place = find_place(column, header, format);
  std::optional<std::size_t> found = find_name(column, header, input);
  if (place && found && place != found) {
    refuse(
        "{0}:{1}: column {2} is ambiguous, since it is the name of column {3} too: write '#{2}' for the "
        "number, or '\"{2}\"' for the name",
        input.name, header.lines, column, *found + 1);
  }
  if (!found) found = place;
  if (!found && column.starts_with('#')) found = find_place(column.substr(1), header, format);
  if (!found && column.size() > 2 && column.starts_with('"') && column.ends_with('"')) {
    found = find_name(column.substr(1, column.size() - 2), header, input);
  }
  if (found) return *found;
  refuse("{}:{}: there is no column {} in the header {}: {}", input.name, header.lines, excerpt(column),
         excerpt(sys::trim(header.text), 200), guess_remedy(header, format));
}

bool is_numeral(std::string_view cell) {
  return cell.find_first_not_of("0123456789+-.") == std::string_view::npos;
}

void require_right_format(const FileHeader& header, const InputFile& input, const TextFormat& format) {
  if (format.raw || (format.csv && header.text.starts_with('"'))) return;
  const std::string shown =
      fmt::format("{}:{}: the header {}", input.name, header.lines, excerpt(sys::trim(header.text), 200));
  if (const std::string remedy = guess_separator(header, format); !remedy.empty()) {
    refuse("{} has only one column: {}, and else --raw", shown, remedy);
  }
  const auto is_quoted = [](const std::string& name) {
    return name.size() > 1 && name.starts_with('"') && name.ends_with('"');
  };
  if (!format.csv && std::ranges::all_of(header.names, is_quoted)) {
    refuse("{} is in quotes: use {}, or --raw to keep them in the keys", shown, options_for_quotes(format));
  }
}

std::string options_for_quotes(const TextFormat& format) {
  return format.separator == '\t' ? "--csv -t '\\t'" : options_for_separator(format.separator);
}

}  // namespace millrace::mapreduce

#include "mysql/option_file.hpp"

#include "sys/io/files.hpp"
#include "sys/text/text.hpp"

namespace millrace::mysql {
namespace {

// A "#" starts a comment, except inside quotes.
std::string_view without_comment(std::string_view line) {
  char quote = '\0';
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (quote == '\0') {
      if (c == '#') return line.substr(0, at);
      if (c == '"' || c == '\'') quote = c;
    } else if (c == '\\') {
      ++at;
    } else if (c == quote) {
      quote = '\0';
    }
  }
  return line;
}

std::string value_of(std::string_view text) {
  if (text.size() >= 2 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'')) {
    text = text.substr(1, text.size() - 2);
  }
  constexpr std::string_view kEscapes = "btnrs\\\"'";
  constexpr std::string_view kMeanings = "\b\t\n\r \\\"'";
  std::string value;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool may_escape = text[at] == '\\' && at + 1 < text.size();
    const std::size_t escape = may_escape ? kEscapes.find(text[at + 1]) : std::string_view::npos;
    value += escape == std::string_view::npos ? text[at] : kMeanings[escape];
    if (escape != std::string_view::npos) ++at;
  }
  return value;
}

bool is_client_group(std::string_view header) {
  const std::string name = sys::to_lower(sys::trim(header.substr(1, header.find(']') - 1)));
  return name == "client" || name == "client-server" || name == "client-mariadb";
}

}  // namespace

Credentials read_option_file(const std::string& path) {
  std::string content = sys::read_file(path, sys::kSettingsMegabytes);
  if (content.starts_with(sys::kByteOrderMark)) content.erase(0, sys::kByteOrderMark.size());
  Credentials found;
  bool for_clients = false;
  for (std::string_view line : sys::split(content, '\n')) {
    line = sys::trim(without_comment(line));
    if (line.starts_with('[')) for_clients = is_client_group(line);
    const std::size_t equals = line.find('=');
    if (!for_clients || equals == std::string_view::npos) continue;
    const std::string name = sys::to_lower(sys::trim(line.substr(0, equals)));
    if (name == "user") found.user = value_of(sys::trim(line.substr(equals + 1)));
    if (name == "password") found.password = value_of(sys::trim(line.substr(equals + 1)));
  }
  return found;
}

}  // namespace millrace::mysql

#include "cli/passwords.hpp"

#include <algorithm>

#include "cli/terminal.hpp"
#include "sys/text/text.hpp"

namespace millrace::cli {

std::vector<std::string_view> passwords_in(std::string_view argument) {
  constexpr auto npos = std::string_view::npos;
  constexpr std::string_view kSetting = "password=";
  if (argument.starts_with("-p")) return {argument.substr(2)};
  std::vector<std::string_view> found;
  if (const std::size_t at = argument.rfind('@'); at != npos) {
    std::size_t colon = argument.find(':');
    if (colon < at && argument.substr(colon).starts_with("://")) colon = argument.find(':', colon + 1);
    if (colon < at) found.push_back(argument.substr(colon + 1, at - colon - 1));
  }
  const std::string lowered = sys::to_lower(argument);
  for (std::size_t at = lowered.find(kSetting); at != npos; at = lowered.find(kSetting, at + 1)) {
    const std::string_view rest = argument.substr(at + kSetting.size());
    found.push_back(rest.substr(0, rest.find('&')));
  }
  return found;
}

std::vector<std::string> parse_hiding_passwords(Options& options, int argc, char** argv) {
  const std::vector<std::string> typed(argv, argv + argc);
  std::vector<const char*> arguments;
  for (const std::string& argument : typed) {
    char* shown_by_ps = argv[arguments.size()];
    arguments.push_back(argument.c_str());
    for (const std::string_view password : passwords_in(argument)) {
      if (password.empty()) continue;
      const auto offset = static_cast<std::size_t>(password.data() - argument.data());
      std::fill_n(shown_by_ps + offset, password.size(), 'x');
      // The adjacent characters must match too, so that a password such as "root" does not hide that word
      // everywhere.
      const std::string before = argument.substr(offset - 1, 1);
      const std::string after = argument.substr(offset + password.size(), 1);
      replace_in_messages(before + std::string(password) + after, before + "***" + after);
    }
  }
  return options.parse(argc, arguments.data());
}

}  // namespace millrace::cli

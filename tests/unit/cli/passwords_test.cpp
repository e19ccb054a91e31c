#include "cli/passwords.hpp"

#include <doctest/doctest.h>

#include "sys/text/text.hpp"

namespace millrace::cli {
namespace {

TEST_CASE("a password is found in a URL however that is mistyped") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"mysql://u:a@b@h:1", "a@b"},
      {"--verify=mysql://u:pw@h", "pw"},
      {"u:pw@h:3306", "pw"},
      {"mysql:/u:pw@h", "/u:pw"},
      {"mysql//u:pw@h", "pw"},
      {"postgres://h?user=u&PassWord=pw&a=b", "pw"},
      {"-ppw", "pw"},
      {"mysql://u@h:3306", ""},
      {"binlog.000001:4", ""}};
  for (const auto& [argument, wanted] : cases) {
    const std::vector<std::string_view> found = passwords_in(argument);
    CHECK(sys::join(std::vector<std::string>(found.begin(), found.end()), " ") == wanted);
  }
}

TEST_CASE("passwords are wiped from the arguments, and reach the program whole") {
  std::string program = "p", url = "mysql://u:a@b@h:1";
  char* argv[] = {program.data(), url.data()};
  Options options("", "");
  CHECK(parse_hiding_passwords(options, 2, argv) == std::vector<std::string>{"mysql://u:a@b@h:1"});
  CHECK(url == "mysql://u:xxx@h:1");
}

}  // namespace
}  // namespace millrace::cli

#include "mysql/url.hpp"

#include <doctest/doctest.h>

#include <cstdlib>

#include "mysql/connection.hpp"
#include "mysql/quote.hpp"
#include "sys/io/atomic_file.hpp"
#include "sys/io/files.hpp"
#include "temporary_directory.hpp"

using namespace millrace;
using mysql::parse_url;
using mysql::SslMode;

namespace {

struct EmptyHome {
  EmptyHome() {
    ::setenv("HOME", home.path().c_str(), 1);
    ::unsetenv("MYSQL_PWD");
  }

  std::string write(const std::string& name, std::string_view content) const {
    sys::AtomicFile file(home.path() + "/" + name);
    file.write(content);
    file.commit(sys::AtomicFile::Survives::process_crash);
    return file.path();
  }

  TemporaryDirectory home;
};

}  // namespace

TEST_CASE_FIXTURE(EmptyHome, "a URL's parts, escaped or as people type them") {
  const mysql::Url url = parse_url("mysql://re%40pl:p%2Fw%@db1:3307/?ssl-ca=/a%20b.pem");
  CHECK(url.user == "re@pl");
  CHECK(url.password == "p/w%");
  CHECK(url.ssl_ca == "/a b.pem");
  CHECK(url.text() == "mysql://re@pl@db1:3307");
  CHECK(parse_url("mysql://u:a@b/c?d#e:f@db1").password == "a@b/c?d#e:f");
  CHECK(parse_url("MariaDB://u@[::1]:7").text() == "mysql://u@[::1]:7");
  CHECK(parse_url("mysql://[::1]").port == 3306);
  CHECK(parse_url("mysql://u@?socket=/run/s").text() == "mysql://u@localhost?socket=/run/s");
}

TEST_CASE_FIXTURE(EmptyHome, "off loopback, a verified certificate is the default") {
  for (const char* host : {"db1", "10.0.0.1", "127.example.org", "127.0.0.1.example.org", "[::2]"}) {
    CHECK(parse_url(std::string("mysql://") + host).ssl_mode == SslMode::verify_identity);
  }
  for (const char* host : {"localhost", "127.0.0.1", "127.8.0.1", "[::1]"}) {
    CHECK(parse_url(std::string("mysql://") + host).ssl_mode == SslMode::on_demand);
  }
  CHECK(parse_url("mysql://localhost?ssl-ca=ca.pem").ssl_mode == SslMode::verify_identity);
  CHECK(parse_url("mysql://db1?ssl-mode=VERIFY_CA").ssl_mode == SslMode::verify_ca);
  CHECK(parse_url("mysql://db1?ssl-mode=disabled").ssl_mode == SslMode::disabled);
}

TEST_CASE_FIXTURE(EmptyHome, "a wrong URL is refused without showing a password") {
  for (const char* text :
       {"mysql://u:secret", "mysql://u:secret@h:0", "mysql://u:secret@h/shop", "mysql://u@h?password=secret",
        "mysql://u:secret:3306", "mysql://h?ssl-mode=disabled&ssl-ca=a", "mysql://u:secret@h?ssl-mode=on",
        "mysql://u:secret@h?socket", "mysq://u:secret@h", "mysql://h?socket=secret@x",
        "mysql://h;password=secret", "mysql://h?password:secret",
        "mysql://h?ssl-mode=required;password=secret", "mysql://u/secret@h", "mysql://u;secret@h",
        "mysql://u%3Asecret@h", "mysql://h?socket=/s;Pwd=secret", "mysql://h?ssl-ca=a?password=secret",
        "mysql://h:3306?user=u&password=p@secret"}) {
    CAPTURE(text);
    std::string message;
    try {
      parse_url(text);
    } catch (const sys::UsageError& error) {
      message = error.what();
    }
    CHECK(!message.empty());
    CHECK(message.find("secret") == std::string::npos);
  }
}

TEST_CASE_FIXTURE(EmptyHome, "the password comes from the URL, an option file or MYSQL_PWD, in that order") {
  CHECK(parse_url("mysql://u@h").password.empty());
  ::setenv("MYSQL_PWD", "env", 1);
  CHECK(parse_url("mysql://u@h").password == "env");
  write(".my.cnf", "[client]\nuser=u\npassword=home\n");
  CHECK(parse_url("mysql://u@h").password == "home");
  CHECK(parse_url("mysql://h").user == "u");
  CHECK(parse_url("mysql://another@h").password == "env");
  const std::string named = "?defaults-file=" + write("named.cnf", "[client]\npassword=named");
  CHECK(parse_url("mysql://u@h" + named).password == "named");
  CHECK(parse_url("mysql://u:url@h" + named).password == "url");
  CHECK_THROWS_AS(parse_url("mysql://u@h" + named + ".missing"), sys::SystemError);
}

TEST_CASE_FIXTURE(EmptyHome, "option files as people write them") {
  const auto password_in = [&](std::string_view content) {
    return parse_url("mysql://u@h?defaults-file=" + write("f", content)).password;
  };
  CHECK(password_in("\xef\xbb\xbf[Client]\r\n\r\n Password = a b \r\n") == "a b");
  CHECK(password_in("[client]\npassword=\"a#b\\\"c\" # why\n") == "a#b\"c");
  CHECK(password_in("[client]\npassword=a\\sb\\q#c\n;password=no\n[mysqld]\npassword=no") == "a b\\q");
}

TEST_CASE("server versions") {
  CHECK(mysql::parse_server_version("5.5.5-10.11.19-MariaDB-log").number == 101119);
  CHECK(mysql::parse_server_version("10.5.15-MariaDB").is_mariadb());
  CHECK(mysql::parse_server_version("8.4.2").number == 80402);
  CHECK(!mysql::parse_server_version("5.5.5-log").is_mariadb());
}

TEST_CASE("names and values stay text") {
  CHECK(mysql::quote_name("a`b", "c.d") == "`a``b`.`c.d`");
  CHECK(mysql::quote_text("é'") == "_utf8mb4 X'c3a927'");
  std::string sql;
  mysql::append_string(sql, std::string_view("a'\\\0b", 5));
  CHECK(sql == R"('a\'\\\0b')");
}

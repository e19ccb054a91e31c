#include "mysql/url.hpp"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "mysql/option_file.hpp"
#include "sys/error.hpp"
#include "sys/process/environment.hpp"
#include "sys/process/host.hpp"
#include "sys/text/text.hpp"
#include "sys/text/url.hpp"

namespace millrace::mysql {
namespace {

// Messages show the user, the host and the paths of files, so a password must not end up in any of them.
void refuse_stray_password(std::string_view text, const sys::Url& parts) {
  const std::string lower = sys::to_lower(text);
  bool is_stray = parts.user.find_first_of("/; ") != text.npos ||
                  (!parts.password && sys::percent_decoded(parts.user).find(':') != text.npos);
  for (const char separator : std::string_view("?&;, ")) {
    for (const char* name : {"password=", "pwd="})
      is_stray |= lower.find(separator + std::string(name)) != text.npos;
  }
  if (is_stray) {
    sys::fail_usage(
        "a password goes after a colon, as in mysql://USER:PASSWORD@HOST; write punctuation in a user or "
        "password as %XX");
  }
}

void set_address(Url& url, const sys::Url& parts) {
  if (!parts.path.empty()) {
    sys::fail_usage(
        "a mysql:// URL names a server, not a database: choose tables with binlog-fetch --include");
  }
  const auto endpoint = sys::Endpoint::parse(parts.hosts);
  if (!endpoint) {
    sys::fail_usage(
        "expected mysql://USER:PASSWORD@HOST:PORT, with a port from 1 to 65535 and an IPv6 address in square "
        "brackets");
  }
  if (!endpoint->host.empty()) url.host = endpoint->host;
  if (endpoint->port != 0) url.port = endpoint->port;
}

SslMode ssl_mode_named(std::string_view text) {
  std::string name = sys::to_lower(text);
  std::ranges::replace(name, '_', '-');
  if (name == "disabled") return SslMode::disabled;
  if (name == "preferred") return SslMode::preferred;
  if (name == "required") return SslMode::required;
  if (name == "verify-ca") return SslMode::verify_ca;
  if (name == "verify-identity") return SslMode::verify_identity;
  sys::fail_usage("ssl-mode is disabled, preferred, required, verify-ca or verify-identity");
}

// The URL options that are resolved only after all options have been read.
struct DeferredOptions {
  std::optional<SslMode> ssl_mode;
  std::string defaults_file;
};

DeferredOptions set_options(Url& url, const sys::Url& parts) {
  DeferredOptions deferred;
  for (const auto& [name, given] : parts.options()) {
    const std::string value = given.value_or("");
    if (name == "socket") {
      url.socket = value;
    } else if (name == "defaults-file") {
      deferred.defaults_file = value;
    } else if (name == "ssl-mode") {
      deferred.ssl_mode = ssl_mode_named(value);
    } else if (name == "ssl-ca") {
      url.ssl_ca = value;
    } else if (name == "ssl-cert") {
      url.ssl_cert = value;
    } else if (name == "ssl-key") {
      url.ssl_key = value;
    } else {
      sys::fail_usage(
          "a mysql:// URL has no option '{}': it takes socket, defaults-file, ssl-mode, ssl-ca, ssl-cert "
          "and ssl-key",
          name.substr(0, name.find_first_of(": ;,")));  // A password may follow a wrong separator.
    }
    if (value.empty()) sys::fail_usage("the URL's option {} needs a value", name);
  }
  return deferred;
}

SslMode default_ssl_mode(const Url& url) {
  if (!url.socket.empty()) return SslMode::disabled;
  return sys::is_loopback(url.host) && url.ssl_ca.empty() ? SslMode::on_demand : SslMode::verify_identity;
}

Credentials stored_credentials(const std::string& defaults_file) {
  if (!defaults_file.empty()) return read_option_file(defaults_file);
  const std::string_view home = sys::environment_variable("HOME");
  if (home.empty()) return {};
  const std::string path = std::string(home) + "/.my.cnf";
  return ::access(path.c_str(), F_OK) == 0 ? read_option_file(path) : Credentials{};
}

// The URL comes first, then an option file unless it is for another user, then MYSQL_PWD.
void set_credentials(Url& url, const sys::Url& parts, const std::string& defaults_file) {
  const bool complete = !parts.user.empty() && parts.password;
  const Credentials stored = complete ? Credentials{} : stored_credentials(defaults_file);
  url.user = parts.user.empty() ? stored.user.value_or("") : sys::percent_decoded(parts.user);
  if (parts.password) {
    url.password = sys::percent_decoded(*parts.password);
  } else if (stored.password && stored.user.value_or(url.user) == url.user) {
    url.password = *stored.password;
  } else {
    url.password = sys::environment_variable("MYSQL_PWD");
  }
}

}  // namespace

std::string Url::text() const {
  const std::string who = user.empty() ? "" : user + "@";
  if (!socket.empty()) return fmt::format("mysql://{}localhost?socket={}", who, socket);
  return fmt::format("mysql://{}{}", who, sys::Endpoint{host, port}.text());
}

bool is_url(std::string_view text) {
  const auto parts = sys::Url::parse(text);
  return parts && (parts->scheme == "mysql" || parts->scheme == "mariadb");
}

Url parse_url(std::string_view text) {
  if (!is_url(text)) sys::fail_usage("expected a URL such as mysql://USER@HOST:PORT");
  const sys::Url parts = sys::Url::parse(text).value();
  if (parts.user.find('?') != text.npos) sys::fail_usage("write '@' as %40 in the options of a mysql:// URL");
  refuse_stray_password(text, parts);
  Url url;
  set_address(url, parts);
  const DeferredOptions deferred = set_options(url, parts);
  url.ssl_mode = deferred.ssl_mode.value_or(default_ssl_mode(url));
  if (url.ssl_mode == SslMode::disabled && !(url.ssl_ca + url.ssl_cert + url.ssl_key).empty()) {
    sys::fail_usage("ssl-ca, ssl-cert and ssl-key have no effect without TLS; remove them, or set ssl-mode");
  }
  set_credentials(url, parts, deferred.defaults_file);
  return url;
}

}  // namespace millrace::mysql

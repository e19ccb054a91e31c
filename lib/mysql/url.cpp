#include "mysql/url.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "mysql/option_file.hpp"
#include "sys/error.hpp"
#include "sys/process/host.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::mysql {
namespace {

constexpr auto npos = std::string_view::npos;

// Views into the URL. The credentials end at the last "@", so that a password typed without escapes is
// still never taken for a host or an option, which messages do show.
struct Parts {
  std::string_view user;
  std::optional<std::string_view> password;
  std::string_view address;
  std::string_view query;
};

Parts parts_of(std::string_view url) {
  Parts parts;
  url.remove_prefix(url.find("://") + 3);
  if (const std::size_t at = url.rfind('@'); at != npos) {
    const std::size_t colon = url.find(':');
    parts.user = url.substr(0, std::min(colon, at));
    if (colon < at) parts.password = url.substr(colon + 1, at - colon - 1);
    url.remove_prefix(at + 1);
  }
  const std::size_t question = url.find('?');
  parts.address = url.substr(0, question);
  if (question != npos) parts.query = url.substr(question + 1);
  return parts;
}

void set_address(Url& url, std::string_view address) {
  if (address.ends_with('/')) address.remove_suffix(1);
  if (address.find('/') != npos) {
    sys::fail_usage(
        "a mysql:// URL names a server, not a database: choose tables with binlog-fetch --include");
  }
  if (const std::size_t colon = address.rfind(':'); colon != npos && !address.ends_with(']')) {
    // Without an "@", what looks like a port may be a password, so it is not quoted.
    url.port = sys::to_number<std::uint16_t>(address.substr(colon + 1)).value_or(0);
    if (url.port == 0)
      sys::fail_usage("the port of a mysql://USER@HOST:PORT URL is a number from 1 to 65535");
    address = address.substr(0, colon);
  }
  if (address.starts_with('[') && address.ends_with(']')) {
    address = address.substr(1, address.size() - 2);
  } else if (address.find(':') != npos) {  // As in USER:PASSWORD:PORT, which messages would show as the host.
    sys::fail_usage("expected mysql://USER:PASSWORD@HOST:PORT, with an IPv6 address in square brackets");
  }
  if (!address.empty()) url.host = address;
}

SslMode ssl_mode_named(std::string_view text) {
  std::string name = sys::to_lower(text);
  std::ranges::replace(name, '_', '-');
  if (name == "disabled") return SslMode::disabled;
  if (name == "preferred") return SslMode::preferred;
  if (name == "required") return SslMode::required;
  if (name == "verify-ca") return SslMode::verify_ca;
  if (name == "verify-identity") return SslMode::verify_identity;
  sys::fail_usage("ssl-mode is disabled, preferred, required, verify-ca or verify-identity, not '{}'", text);
}

// The options that are not settings of the connection as they stand.
struct Choices {
  std::optional<SslMode> ssl_mode;
  std::string defaults_file;
};

Choices set_options(Url& url, std::string_view query) {
  Choices choices;
  for (const std::string_view option : sys::split(query, '&')) {
    if (option.empty()) continue;
    const std::string_view name = option.substr(0, option.find('='));
    const std::string value = sys::percent_decoded(option.substr(std::min(name.size() + 1, option.size())));
    if (name == "socket") {
      url.socket = value;
    } else if (name == "defaults-file") {
      choices.defaults_file = value;
    } else if (name == "ssl-mode") {
      choices.ssl_mode = ssl_mode_named(value);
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
          name);
    }
    if (value.empty()) sys::fail_usage("the URL's option {} needs a value", name);
  }
  return choices;
}

SslMode default_ssl_mode(const Url& url) {
  if (!url.socket.empty()) return SslMode::disabled;
  return sys::is_loopback(url.host) && url.ssl_ca.empty() ? SslMode::on_demand : SslMode::verify_identity;
}

Credentials stored_credentials(const std::string& defaults_file) {
  if (!defaults_file.empty()) return read_option_file(defaults_file);
  const char* home = std::getenv("HOME");
  if (home == nullptr) return {};
  const std::string path = std::string(home) + "/.my.cnf";
  return ::access(path.c_str(), F_OK) == 0 ? read_option_file(path) : Credentials{};
}

// The URL comes first, then an option file unless it is for another user, then MYSQL_PWD.
void set_credentials(Url& url, const Parts& parts, const std::string& defaults_file) {
  const bool complete = !parts.user.empty() && parts.password;
  const Credentials stored = complete ? Credentials{} : stored_credentials(defaults_file);
  url.user = parts.user.empty() ? stored.user.value_or("") : sys::percent_decoded(parts.user);
  if (parts.password) {
    url.password = sys::percent_decoded(*parts.password);
  } else if (stored.password && stored.user.value_or(url.user) == url.user) {
    url.password = *stored.password;
  } else if (const char* password = std::getenv("MYSQL_PWD")) {
    url.password = password;
  }
}

}  // namespace

std::string Url::text() const {
  const std::string who = user.empty() ? "" : user + "@";
  if (!socket.empty()) return fmt::format("mysql://{}localhost?socket={}", who, socket);
  return fmt::format("mysql://{}{}:{}", who, host.find(':') == npos ? host : "[" + host + "]", port);
}

bool is_url(std::string_view text) {
  const std::size_t end = text.find("://");
  const std::string scheme = sys::to_lower(text.substr(0, end == npos ? 0 : end));
  return scheme == "mysql" || scheme == "mariadb";
}

Url parse_url(std::string_view text) {
  if (!is_url(text)) sys::fail_usage("expected a URL such as mysql://USER@HOST:PORT");
  const Parts parts = parts_of(text);
  if (parts.user.find('?') != npos) sys::fail_usage("write '@' as %40 in the options of a mysql:// URL");
  Url url;
  set_address(url, parts.address);
  const Choices choices = set_options(url, parts.query);
  url.ssl_mode = choices.ssl_mode.value_or(default_ssl_mode(url));
  if (url.ssl_mode == SslMode::disabled && !(url.ssl_ca + url.ssl_cert + url.ssl_key).empty()) {
    sys::fail_usage("ssl-ca, ssl-cert and ssl-key have no effect without TLS; remove them, or set ssl-mode");
  }
  set_credentials(url, parts, choices.defaults_file);
  return url;
}

}  // namespace millrace::mysql

#include "sink/targets/postgres/url.hpp"

#include <postgresql/libpq-fe.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "sys/error.hpp"
#include "sys/process/environment.hpp"
#include "sys/process/host.hpp"
#include "sys/text/text.hpp"
#include "sys/text/url.hpp"

namespace millrace::sink::pg {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr const char* kSystemCertificates = "/etc/ssl/certs/ca-certificates.crt";

// The TLS options of a mysql:// URL, with libpq's spellings. Each is matched as a prefix of an option.
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"ssl-mode=disabled", "sslmode=disable"},
    {"ssl-mode=preferred", "sslmode=prefer"},
    {"ssl-mode=required", "sslmode=require"},
    {"ssl-mode=verify-identity", "sslmode=verify-full"},
    {"ssl-mode=", "sslmode="},
    {"ssl-ca=", "sslrootcert="},
    {"ssl-cert=", "sslcert="},
    {"ssl-key=", "sslkey="},
};

// With these keepalives, a dead server is noticed within half a minute.
constexpr std::pair<const char*, const char*> kDefaults[] = {
    {"fallback_application_name", "row-sink"},
    {"connect_timeout", "10"},
    {"keepalives_idle", "10"},
    {"keepalives_interval", "5"},
    {"keepalives_count", "4"},
    {"target_session_attrs", "read-write"},
};

std::string in_libpq_spelling(std::string_view option) {
  for (const auto& [ours, theirs] : kSynonyms) {
    if (option.starts_with(ours)) return std::string(theirs).append(option.substr(ours.size()));
  }
  return std::string(option);
}

// Percent-encodes the credentials, so that libpq cannot take part of a password for the host, which messages
// show.
std::string escaped(std::string_view credentials) {
  std::string text;
  for (std::size_t at = 0; at < credentials.size(); ++at) {
    const char c = credentials[at];
    const std::string_view digits = credentials.substr(at + 1, 2);
    const bool is_escape = digits.size() == 2 && digits.find_first_not_of("0123456789abcdefABCDEF") == npos;
    const bool is_special = c == '@' || c == '/' || c == '?' || (c == '%' && !is_escape);
    text += is_special ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return text;
}

std::string for_libpq(std::string_view url) {
  const auto parts = sys::Url::parse(url);
  if (!parts) sys::fail_usage("expected a URL such as postgres://USER@HOST:PORT/DATABASE");
  // A mistyped separator would make such a password part of another value, which a message could then show.
  const std::string lower = sys::to_lower(url);
  if (lower.find("password=") != npos || lower.find("pwd=") != npos) {
    sys::fail_usage(
        "ps would show a password among a URL's options; write USER:PASSWORD@HOST, or use ~/.pgpass");
  }
  std::string text = "postgresql://";
  if (const auto& credentials = parts->credentials) {
    // An "@" in an option would turn the text after it into a host, which would then be sent the password.
    if (credentials->find('=', credentials->find('?', credentials->find_first_of("/@"))) != npos)
      sys::fail_usage("in a postgres:// URL, write '@' as %40 in an option, and '?' as %3F in a password");
    text += escaped(*credentials) + '@';
  }
  text += fmt::format("{}/{}", parts->hosts, parts->path);
  char separator = '?';
  for (const std::string_view option : sys::split(parts->query, '&')) {
    if (!option.empty()) text += std::exchange(separator, '&') + in_libpq_spelling(option);
  }
  return text;
}

std::string setting_or_variable(const ConnectionParameters& settings, const char* keyword,
                                const char* variable) {
  return settings.contains(keyword) ? settings.at(keyword) : std::string(sys::environment_variable(variable));
}

bool is_local(std::string_view host) {
  return host.empty() || host[0] == '/' || host[0] == '@' || sys::is_loopback(host);
}

// A service file may name any host. Over a Unix socket libpq ignores sslmode.
bool stays_on_this_machine(const ConnectionParameters& settings) {
  const std::string hosts = setting_or_variable(settings, "host", "PGHOST") + ',' +
                            setting_or_variable(settings, "hostaddr", "PGHOSTADDR");
  return setting_or_variable(settings, "service", "PGSERVICE").empty() &&
         std::ranges::all_of(sys::split(hosts, ','), is_local);
}

bool names_root_certificate(const ConnectionParameters& settings) {
  const std::string home(sys::environment_variable("HOME"));
  return !setting_or_variable(settings, "sslrootcert", "PGSSLROOTCERT").empty() ||
         !setting_or_variable(settings, "service", "PGSERVICE").empty() ||
         (!home.empty() && ::access((home + "/.postgresql/root.crt").c_str(), F_OK) == 0);
}

}  // namespace

ConnectionParameters parse_url(std::string_view text) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(for_libpq(text).c_str(), nullptr), PQconninfoFree);
  // libpq's error message is not shown, since it may quote the whole URL.
  if (!options)
    sys::fail_usage("the URL is not postgres://USER@HOST:PORT/DATABASE?NAME=VALUE with libpq's options");
  ConnectionParameters settings;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) settings[option->keyword] = option->val;
  }
  // Without an "@", what looks like a port may be a password.
  if (settings.contains("port") && settings["port"].find_first_not_of("0123456789,") != npos) {
    sys::fail_usage("the port of a postgres://USER@HOST:PORT/DATABASE URL is a number");
  }
  if (settings.contains("user") && settings["user"].find(':') != npos)
    sys::fail_usage("write the ':' between user and password in a postgres:// URL without an escape");
  if (!stays_on_this_machine(settings)) settings.emplace("sslmode", "verify-full");
  if (settings.contains("sslmode") && settings["sslmode"] == "verify-full" &&
      !names_root_certificate(settings)) {
    settings["sslrootcert"] = kSystemCertificates;
  }
  settings.insert(std::begin(kDefaults), std::end(kDefaults));
  settings["client_encoding"] = "UTF8";
  return settings;
}

}  // namespace millrace::sink::pg

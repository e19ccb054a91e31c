#include "govern/store/redis_url.hpp"

#include <utility>

#include "govern/store/rows.hpp"
#include "sys/text/text.hpp"

namespace millrace::govern {
namespace {

using namespace std::chrono_literals;

[[noreturn]] void fail_url(std::string_view problem) {
  sys::fail_usage(
      "GOVERN_STORE: {}; the form is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?lease=30s]", problem);
}

// Removes from `text` what follows the first `mark`, and returns it.
std::optional<std::string_view> cut_after(std::string_view& text, char mark, std::size_t from = 0) {
  const std::size_t at = text.find(mark, from);
  if (at == text.npos) return std::nullopt;
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

void parse_credentials(std::string_view text, RedisUrl& url) {
  const auto after_colon = cut_after(text, ':');
  const auto user = unescape(after_colon ? text : "");
  const auto password = unescape(after_colon.value_or(text));
  if (!user || !password) fail_url("a % in the user or password must be written as %25");
  url.user = *user;
  url.password = *password;
}

Duration parse_lease(std::string_view query) {
  const auto value = cut_after(query, '=');
  if (!value || query != "lease") fail_url("the only parameter is lease");
  try {
    const Duration lease = sys::parse_duration(*value);
    if (lease >= 1s && lease <= 24h) return lease;
  } catch (const sys::UsageError&) {
    // Its message would quote a part of the URL.
  }
  fail_url("the lease must be from 1s to 1d");
}

}  // namespace

std::string RedisUrl::describe() const {
  const bool is_ipv6 = host.find(':') != host.npos;
  return fmt::format("redis://{}:{}/{}", is_ipv6 ? "[" + host + "]" : host, port, database);
}

RedisUrl parse_redis_url(std::string_view text) {
  const std::string scheme = sys::to_lower(text.substr(0, text.find("://")));
  if (scheme == "rediss") fail_url("TLS (rediss://) is not supported, so use a tunnel");
  if (scheme != "redis" || scheme.size() == text.size())
    fail_url("it is neither a directory nor a Redis URL");
  text.remove_prefix(scheme.size() + 3);

  RedisUrl url;
  if (const std::size_t at = text.rfind('@'); at != text.npos) {
    parse_credentials(text.substr(0, at), url);
    text.remove_prefix(at + 1);
  }
  if (const auto query = cut_after(text, '?')) url.lease = parse_lease(*query);
  if (const auto path = cut_after(text, '/'); path && !path->empty()) {
    const auto database = sys::to_number<std::uint32_t>(*path);
    if (!database) fail_url("the database is not a number");
    url.database = *database;
  }
  if (const auto port = cut_after(text, ':', text.starts_with('[') ? text.find(']') : 0)) {
    url.port = sys::to_number<std::uint16_t>(*port).value_or(0);
    if (url.port == 0) fail_url("the port is not a number from 1 to 65535");
  }
  url.host = text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
  if (url.host.empty()) fail_url("the host is missing");
  if (url.host.find_first_of(" \t\r\n,;&=#[]") != url.host.npos)
    fail_url("the host is not a name or an address");
  return url;
}

}  // namespace millrace::govern

#include "sys/text/url.hpp"

#include <fmt/core.h>

#include <utility>

#include "sys/text/text.hpp"

namespace millrace::sys {
namespace {

// Truncates `text` before the separator at offset `at`, if there is one, and returns what followed it.
std::optional<std::string_view> cut_at(std::string_view& text, std::size_t at) {
  if (at == text.npos) return std::nullopt;
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

}  // namespace

std::optional<Url> Url::parse(std::string_view text, Credentials credentials) {
  const std::size_t scheme_end = text.find("://");
  if (scheme_end == text.npos) return std::nullopt;
  Url url{to_lower(text.substr(0, scheme_end))};
  text.remove_prefix(scheme_end + 3);
  if (const std::size_t at = text.rfind('@'); at != text.npos && credentials == Credentials::allowed) {
    url.credentials = url.user = text.substr(0, at);
    url.password = cut_at(url.user, url.user.find(':'));
    text.remove_prefix(at + 1);
  }
  url.query = cut_at(text, text.find('?')).value_or("");
  url.path = cut_at(text, text.find('/')).value_or("");
  url.hosts = text;
  return url;
}

std::optional<Endpoint> Endpoint::parse(std::string_view text) {
  Endpoint endpoint;
  if (const auto port = cut_at(text, text.ends_with(']') ? text.npos : text.rfind(':'))) {
    endpoint.port = to_number<std::uint16_t>(*port).value_or(0);
    if (endpoint.port == 0) return std::nullopt;
  }
  const bool is_ipv6 = text.starts_with('[') && text.ends_with(']');
  endpoint.host = is_ipv6 ? text.substr(1, text.size() - 2) : text;
  if (endpoint.host.find_first_of(is_ipv6 ? "@&;=#[]" : "@&;=#[]:") != std::string::npos) return std::nullopt;
  return endpoint;
}

std::string Endpoint::text() const {
  const std::string name = host.find(':') == host.npos ? host : '[' + host + ']';
  return port == 0 ? name : fmt::format("{}:{}", name, port);
}

}  // namespace millrace::sys

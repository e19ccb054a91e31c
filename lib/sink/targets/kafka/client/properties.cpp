#include "sink/targets/kafka/client/properties.hpp"

#include <algorithm>

#include "sys/error.hpp"
#include "sys/io/files.hpp"
#include "sys/process/host.hpp"
#include "sys/text/text.hpp"
#include "sys/text/url.hpp"

namespace millrace::sink::kafka {
namespace {

bool is_secret(std::string_view name) {
  return name.ends_with("password") || name.ends_with("secret") || name == "ssl.key.pem" ||
         name == "sasl.oauthbearer.config";
}

// A mistyped separator would make a secret part of another name or value, which a message could then show.
bool may_hold_secret(std::string_view name, std::string_view value) {
  const std::string lower = sys::to_lower(value);
  return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") != name.npos ||
         (!is_secret(name) && (lower.find("password=") != lower.npos || lower.find("secret=") != lower.npos));
}

bool is_broker(std::string_view broker) {
  const auto endpoint = sys::Endpoint::parse(broker);
  return endpoint && !endpoint->host.empty();
}

bool is_loopback(std::string_view broker) {
  return sys::is_loopback(sys::Endpoint::parse(broker).value().host);
}

// Adds the properties in a file. Those already set, from the URL, take precedence.
void add_file(Properties& properties, const std::string& path) {
  const std::string text = sys::read_file(path, sys::kSettingsMegabytes);
  Properties found;
  std::size_t number = 0;
  for (std::string_view line : sys::split(text, '\n')) {
    if (++number == 1 && line.starts_with(sys::kByteOrderMark))
      line.remove_prefix(sys::kByteOrderMark.size());
    line = sys::trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) sys::fail_usage("{}, line {}, is not NAME=VALUE", path, number);
    const std::string_view name = sys::trim(line.substr(0, equals));
    const std::string_view value = sys::trim(line.substr(equals + 1));
    if (may_hold_secret(name, value))
      sys::fail_usage("{}, line {}, is not one property of librdkafka, as in sasl.password=VALUE", path,
                      number);
    found[std::string(name)] = value;
  }
  properties.merge(found);
}

Properties parse_query(const sys::Url& url) {
  Properties properties;
  for (const auto& [name, value] : url.options()) {
    if (!value || may_hold_secret(name, *value))
      sys::fail_usage("write Kafka's properties as ?NAME=VALUE&NAME=VALUE, and a login in ?config=FILE");
    if (is_secret(name)) sys::fail_usage("ps would show {}; put it in the file of ?config=FILE", name);
    properties[name] = *value;
  }
  return properties;
}

}  // namespace

Properties parse_address(std::string_view address) {
  const auto url = sys::Url::parse(address, sys::Url::Credentials::none);
  if (!url || !url->path.empty() || !std::ranges::all_of(sys::split(url->hosts, ','), is_broker)) {
    sys::fail_usage("write kafka://HOST:PORT,HOST:PORT, with topics in --topic and a login in ?config=FILE");
  }
  Properties properties = parse_query(*url);
  if (const auto file = properties.extract("config")) add_file(properties, file.mapped());
  for (const char* name : {"enable.idempotence", "transactional.id"}) {
    if (properties.contains(name))
      sys::fail_usage("{} cannot be set: the producer is always idempotent", name);
  }
  properties.erase("metadata.broker.list");
  properties["bootstrap.servers"] = url->hosts;
  if (!std::ranges::all_of(sys::split(url->hosts, ','), is_loopback))
    properties.emplace("security.protocol", "ssl");
  properties.emplace("client.id", "millrace");
  properties.emplace("partitioner", "murmur2_random");  // Java's clients put a key in the same partition.
  properties.emplace("queue.buffering.max.kbytes", "32768");
  if (!properties.contains("delivery.timeout.ms")) properties.emplace("message.timeout.ms", "45000");
  return properties;
}

}  // namespace millrace::sink::kafka

#include "sink/targets/kafka/topic_router.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::sink::kafka {
namespace {

constexpr std::size_t kMaxTopicBytes = 249;

bool is_legal(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '_' ||
         c == '-';
}

// Writes each character that Kafka does not allow in hexadecimal, so that different names keep different
// topics.
void append_legal(std::string& topic, std::string_view name) {
  for (const char& c : name) {
    if (is_legal(c)) {
      topic += c;
    } else {
      sys::append_hex(topic += '-', {&c, 1});
    }
  }
}

// Expands {db} and {table}. If the table's name is empty, the result is a glob for all tables of the
// database.
std::string fill_in(std::string_view pattern, const changes::TableName& table) {
  std::string topic;
  while (!pattern.empty()) {
    const bool is_db = pattern.starts_with("{db}");
    if (is_db || pattern.starts_with("{table}")) {
      append_legal(topic, is_db ? table.db : table.table);
      if (!is_db && table.table.empty()) topic += '*';
      pattern.remove_prefix(pattern.find('}'));
    } else {
      topic += pattern.front();
    }
    pattern.remove_prefix(1);
  }
  return topic;
}

}  // namespace

std::string TopicRouter::checked(std::string name) {
  if (name.empty() || name.size() > kMaxTopicBytes || !std::ranges::all_of(name, is_legal)) {
    sys::fail_usage("'{}' is no topic, which has 1 to {} letters, digits, dots, _ and -", name,
                    kMaxTopicBytes);
  }
  return name;
}

void TopicRouter::add(const std::string& rule) {
  const std::size_t equals = rule.rfind('=');
  const std::string pattern = equals == std::string::npos ? rule : rule.substr(equals + 1);
  checked(fill_in(pattern, {"db", "table"}));
  if (equals == std::string::npos) {
    pattern_ = pattern;
  } else {
    overrides_.emplace_back(source::Filter({rule.substr(0, equals)}, {}), pattern);
  }
}

std::string TopicRouter::of(const changes::TableName& table) const {
  const auto found =
      std::ranges::find_if(overrides_, [&](const auto& rule) { return rule.first.accepts(table); });
  std::string topic = fill_in(found == overrides_.end() ? pattern_ : found->second, table);
  if (topic.size() > kMaxTopicBytes || topic == positions_) {
    sys::fail("{} cannot go to topic {}, which {}; give the table a --topic", table.text(), topic,
              topic == positions_ ? "holds the positions" : "is too long");
  }
  return topic;
}

// A dot in a name could be taken for the separator, and a dash for the start of an escape.
bool TopicRouter::has_own_topic(const changes::TableName& table) const {
  const auto is_unambiguous = [](char c) { return is_legal(c) && c != '.' && c != '-'; };
  return pattern_ == kDefaultPattern && overrides_.empty() &&
         std::ranges::all_of(table.db + table.table, is_unambiguous);
}

bool TopicRouter::may_hold(const std::string& topic, const std::string& db) const {
  const auto fits = [&](const std::string& pattern) {
    return ::fnmatch(fill_in(pattern, {db, ""}).c_str(), topic.c_str(), 0) == 0;
  };
  return topic != positions_ && topic != ddl_ &&
         (fits(pattern_) || std::ranges::any_of(overrides_, [&](const auto& rule) {
            return rule.first.accepts_some_of(db) && fits(rule.second);
          }));
}

}  // namespace millrace::sink::kafka

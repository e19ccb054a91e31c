#include "cli/metrics.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/text/encoding.hpp"

namespace millrace::cli {
namespace {

std::string escape_label(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\\' || c == '"' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return escaped;
}

void append_tree(std::string& out, std::span<const Readings::Sample> samples, std::size_t level) {
  out += '{';
  while (!samples.empty()) {
    const Readings::Sample& first = samples.front();
    const auto is_other = [&](const auto& sample) { return sample.labels[level] != first.labels[level]; };
    const auto count = static_cast<std::size_t>(std::ranges::find_if(samples, is_other) - samples.begin());
    sys::append_json_string(out, first.labels[level]);
    out += ':';
    if (level + 1 == first.labels.size()) {
      out += fmt::format("{}", first.value);
    } else {
      append_tree(out, samples.first(count), level + 1);
    }
    samples = samples.subspan(count);
    if (!samples.empty()) out += ',';
  }
  out += '}';
}

}  // namespace

std::string& Readings::field(std::string_view name) {
  return fields_ += fmt::format("{}\"{}\":", fields_.empty() ? "" : ",", name);
}

std::string Readings::declare(std::string_view name, std::string_view type, std::string_view help) {
  std::string metric = fmt::format("{}_{}{}", prefix_, name, type == "counter" ? "_total" : "");
  metrics_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric, help, type);
  return metric;
}

void Readings::text(std::string_view name, std::string_view value) {
  if (value.empty()) {
    field(name) += "null";
  } else {
    sys::append_json_string(field(name), value);
  }
}

void Readings::flag(std::string_view name, std::string_view help, bool value) {
  field(name) += value ? "true" : "false";
  metrics_ += fmt::format("{} {:d}\n", declare(name, "gauge", help), value);
}

void Readings::gauge(std::string_view name, std::string_view help, std::optional<double> value) {
  field(name) += value ? fmt::format("{}", *value) : "null";
  if (value) metrics_ += fmt::format("{} {}\n", declare(name, "gauge", help), *value);
}

void Readings::counter(std::string_view name, std::string_view help, double value) {
  field(name) += fmt::format("{}", value);
  metrics_ += fmt::format("{} {}\n", declare(name, "counter", help), value);
}

void Readings::counters(std::string_view name, std::string_view metric, std::string_view help,
                        const std::vector<std::string_view>& label_names, std::span<const Sample> samples) {
  append_tree(field(name), samples, 0);
  const std::string full_name = declare(metric, "counter", help);
  for (const Sample& sample : samples) {
    metrics_ += full_name;
    for (std::size_t i = 0; i < label_names.size(); ++i) {
      metrics_ +=
          fmt::format("{}{}=\"{}\"", i == 0 ? '{' : ',', label_names[i], escape_label(sample.labels[i]));
    }
    metrics_ += fmt::format("}} {}\n", sample.value);
  }
}

}  // namespace millrace::cli

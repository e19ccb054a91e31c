#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::cli {

// What a program tells of itself at one moment, both as JSON and in the text format of Prometheus.
class Readings {
 public:
  struct Sample {
    std::vector<std::string> labels;
    double value;
  };

  // `prefix` begins the name of each metric.
  explicit Readings(std::string prefix) : prefix_(std::move(prefix)) {}

  // Only in the JSON, where empty text is null.
  void text(std::string_view name, std::string_view value);

  void flag(std::string_view name, std::string_view help, bool value);
  void gauge(std::string_view name, std::string_view help, std::optional<double> value);
  void counter(std::string_view name, std::string_view help, double value);

  // Counters with labels. In the JSON each label is a level of objects under `name`, so samples that share
  // their first labels must follow each other.
  void counters(std::string_view name, std::string_view metric, std::string_view help,
                const std::vector<std::string_view>& label_names, std::span<const Sample> samples);

  std::string json() const { return "{" + fields_ + "}\n"; }
  const std::string& metrics() const { return metrics_; }

 private:
  std::string& field(std::string_view name);
  std::string declare(std::string_view name, std::string_view type, std::string_view help);

  std::string prefix_;
  std::string fields_;
  std::string metrics_;
};

}  // namespace millrace::cli

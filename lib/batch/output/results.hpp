#pragma once

#include <string>
#include <vector>

#include "batch/command/placeholder.hpp"
#include "batch/output/printer.hpp"

// A finished job's output in other forms than as it came: --results and --json.
namespace millrace::batch {

class ResultFiles {
 public:
  // `destination` is a directory, or a path with placeholders.
  ResultFiles(const std::string& destination, std::vector<std::string> column_names);

  // Each file appears whole or not at all.
  void save(const Job& job, unsigned slot, const Delivery& output) const;

 private:
  std::string directory_for(const Job& job) const;
  std::string expand(const Job& job, unsigned slot) const;

  Pattern pattern_;
  std::vector<std::string> column_names_;
};

// One line of JSON. `input` is a string if `single_input`, and otherwise an array.
Spool job_as_json(const Job& job, bool single_input, const std::string& command, const Outcome& outcome,
                  const Delivery& output);

}  // namespace millrace::batch

#pragma once

#include <string>
#include <vector>

#include "batch/command/placeholder.hpp"
#include "batch/output/printer.hpp"

namespace millrace::batch {

// Saves each finished job's output as files, for --results.
class ResultFiles {
 public:
  // `destination` is a directory, or a path with placeholders.
  ResultFiles(const std::string& destination, std::vector<std::string> column_names);

  // Each file appears whole or not at all.
  void save(const Job& job, unsigned slot, const JobOutput& output) const;

 private:
  std::string directory_for(const Job& job) const;
  std::string expand(const Job& job, unsigned slot) const;

  PlaceholderText pattern_;
  std::vector<std::string> column_names_;
};

}  // namespace millrace::batch

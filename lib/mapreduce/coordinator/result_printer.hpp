#pragma once

#include <memory>
#include <string>
#include <thread>

#include "mapreduce/job.hpp"

namespace millrace::mapreduce {

// Copies result files to stdout. It has its own thread, so that a slow reader does not keep the coordinator
// from hearing its workers.
class ResultPrinter {
 public:
  // With `removes`, each file is removed as soon as it is printed.
  explicit ResultPrinter(bool removes);
  ResultPrinter(const ResultPrinter&) = delete;
  ResultPrinter& operator=(const ResultPrinter&) = delete;

  // Does not wait for a reader that is stuck.
  ~ResultPrinter();

  void add(std::string path, std::uint64_t checksum);

  // Both throw if printing has failed. finish() waits until everything is printed or a signal arrives.
  void check() const;
  void finish();

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
  std::thread thread_;
};

}  // namespace millrace::mapreduce

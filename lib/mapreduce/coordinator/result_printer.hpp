#pragma once

#include <memory>
#include <string>
#include <thread>

#include "mapreduce/job.hpp"

namespace millrace::mapreduce {

// Copies the result's files to stdout on a thread of its own, so that a slow reader holds up no lease.
class ResultPrinter {
 public:
  // With `removes`, each file goes as soon as it is printed.
  explicit ResultPrinter(bool removes);
  ResultPrinter(const ResultPrinter&) = delete;
  ResultPrinter& operator=(const ResultPrinter&) = delete;

  // Does not wait for a reader that is stuck.
  ~ResultPrinter();

  void add(std::string path, std::uint64_t checksum);

  // Both throw if printing has failed. The second waits until all is out, or a signal comes.
  void check() const;
  void finish();

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
  std::thread thread_;
};

}  // namespace millrace::mapreduce

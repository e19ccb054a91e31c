#pragma once

#include <memory>

#include "mapreduce/worker/output.hpp"

namespace millrace::mapreduce {

// A shared object with the functions of <millrace/mapreduce.h>.
class Plugin {
 public:
  explicit Plugin(Context& context);

  void map(Collector& collector);
  void reduce(Merger& records, TextOutput& output);

 private:
  Context& context_;
  void* map_;
  void* reduce_;
};

}  // namespace millrace::mapreduce

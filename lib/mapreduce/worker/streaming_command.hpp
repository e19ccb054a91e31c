#pragma once

#include <functional>

#include "mapreduce/worker/context.hpp"
#include "sys/process/supervisor.hpp"

namespace millrace::mapreduce {

// Runs the user's --map, --combine or --reduce command as a filter, following Hadoop Streaming's conventions.
class StreamingCommand {
 public:
  // Returns the next block of the command's input, valid until the next call, or an empty one at the end.
  using Feed = std::function<std::string_view()>;

  // Receives a padded block of the command's output. A missing final newline is added.
  using Drain = std::function<void(std::string_view)>;
  // Whether the blocks that Drain receives must end at the end of a line.
  enum class Pieces { whole_lines, any };

  // `option`, such as "--map", names the command in messages.
  StreamingCommand(std::string option, const std::string& text, WorkerContext& context);

  // Returns once all the command's processes have ended. If it failed, throws an error with the end of its
  // stderr. The command need not read all its input.
  void run(const Feed& feed, const Drain& drain, Pieces pieces);

 private:
  std::vector<std::string> environment() const;

  std::string option_;
  std::string script_;
  WorkerContext& context_;
  sys::Supervisor supervisor_;
};

}  // namespace millrace::mapreduce

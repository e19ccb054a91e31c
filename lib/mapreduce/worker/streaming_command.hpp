#pragma once

#include <functional>

#include "mapreduce/worker/context.hpp"
#include "sys/process/supervisor.hpp"

namespace millrace::mapreduce {

// One of the user's commands, run as a filter under Hadoop Streaming's contract.
class StreamingCommand {
 public:
  // Returns more input, which must last until the next call, or nothing at the end.
  using Feed = std::function<std::string_view()>;

  // Gets the output, followed by kSlack. A last line that lacks its newline gets one.
  using Drain = std::function<void(std::string_view)>;
  enum class Pieces { whole_lines, any };

  // `option` is what messages call it.
  StreamingCommand(std::string option, const std::string& text, WorkerContext& context);

  // Returns once all its processes are gone. Throws if it failed, with the end of its stderr. The command
  // need not read all its input.
  void run(const Feed& feed, const Drain& drain, Pieces pieces);

 private:
  std::vector<std::string> environment() const;

  std::string option_;
  std::string script_;
  WorkerContext& context_;
  sys::Supervisor supervisor_;
};

}  // namespace millrace::mapreduce

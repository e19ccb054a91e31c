#pragma once

#include <set>
#include <string>
#include <vector>

#include "mapreduce/text/header.hpp"
#include "mapreduce/worker/streaming_command.hpp"

namespace millrace::mapreduce {

// Each --map gets the header, and one such as cat or cut passes it on, once for each split. This takes it off
// the front of the command's output, so that the result does not depend on the splits.
class HeaderFilter {
 public:
  // What becomes of the output. If it is shuffled, it comes in whole lines, and a header that the command has
  // changed is refused, since it may be data after all.
  enum class FileUsage { printed, shuffled };

  HeaderFilter(const FileHeader& header, const InputFile& input, const std::string& command, FileUsage use,
               const StreamingCommand::Drain& next);

  void add(std::string_view output);

  // Refuses the output if it lost a line of one word that may have come from `names_in_data` instead.
  void finish(const std::set<std::string>& names_in_data);

 private:
  void release_held();
  void pass_on(std::string_view output);
  bool is_name(std::string_view cell) const;
  std::size_t size_of_header() const;
  [[noreturn]] void refuse_line(std::string_view line) const;

  const FileHeader& header_;
  const InputFile& input_;
  const std::string& command_;
  FileUsage use_;
  const StreamingCommand::Drain& next_;
  std::vector<std::string_view> names_;
  std::string held_;  // The start of the output, until there is enough to tell whether it is the header.
  bool decided_ = false;
  std::string dropped_;
};

}  // namespace millrace::mapreduce

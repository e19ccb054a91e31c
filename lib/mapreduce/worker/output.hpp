#pragma once

#include "mapreduce/checksum.hpp"
#include "mapreduce/worker/context.hpp"

namespace millrace::mapreduce {

// The output file of one attempt. It needs no temporary name, since its name is unique and it is used only
// after the coordinator accepts the attempt. The destructor removes it unless it was committed.
class AttemptFile {
 public:
  AttemptFile(const std::string& directory, const WorkerContext& context);
  AttemptFile(const AttemptFile&) = delete;
  AttemptFile& operator=(const AttemptFile&) = delete;
  ~AttemptFile();

  int fd() const { return file_.get(); }
  const std::string& path() const { return path_; }
  void commit();

 private:
  std::string path_;
  bool durable_;
  sys::UniqueFd file_;
  bool committed_ = false;
};

// Writes one text file of the job's result, with a buffer and a checksum.
class TextOutput {
 public:
  explicit TextOutput(WorkerContext& context)
      : context_(context), file_(context.setup.output_directory, context) {}

  // Writes both parts, which must be padded, and a newline.
  void write_line(std::string_view first, std::string_view second = {}) {
    buffer_.reserve(used_ + first.size() + second.size() + 1);
    char* end = copy_padded(buffer_.data() + used_, first);
    if (!second.empty()) end = copy_padded(end, second);
    *end++ = '\n';
    used_ = static_cast<std::size_t>(end - buffer_.data());
    if (used_ >= kFlushSize) flush();
  }

  void write(std::string_view bytes);
  TaskResult commit();

 private:
  static constexpr std::size_t kFlushSize = 256 << 10;
  void flush();

  WorkerContext& context_;
  AttemptFile file_;
  PageBuffer buffer_{2 * kFlushSize};
  std::size_t used_ = 0;
  Checksum checksum_;
  TaskResult result_;
};

}  // namespace millrace::mapreduce

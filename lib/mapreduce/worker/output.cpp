#include "mapreduce/worker/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "mapreduce/text/scan.hpp"
#include "sys/error.hpp"
#include "sys/io/files.hpp"

namespace millrace::mapreduce {

AttemptFile::AttemptFile(const std::string& directory, const WorkerContext& context)
    : path_(directory + "/" + context.assignment->file),
      durable_(context.setup.durable),
      file_(sys::open_file(path_, O_WRONLY | O_CREAT | O_EXCL)) {}

AttemptFile::~AttemptFile() {
  if (!committed_) ::unlink(path_.c_str());
}

void AttemptFile::commit() {
  if (durable_) sys::sync_file(fd(), path_);
  file_.close(path_);
  if (durable_) sys::sync_directory(sys::parent_directory(path_));
  committed_ = true;
}

void TextOutput::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t size = bytes.copy(buffer_.data() + used_, kFlushSize - used_);
    bytes.remove_prefix(size);
    used_ += size;
    if (used_ >= kFlushSize) flush();
  }
}

void TextOutput::flush() {
  const std::string_view bytes(buffer_.data(), std::exchange(used_, 0));
  sys::write_all(file_.fd(), bytes, file_.path());
  checksum_.add(bytes);
  result_.size += bytes.size();
  result_.stats.records_out += scanner().count_newlines(bytes);
  context_.reporter.advance();
}

TaskResult TextOutput::commit() {
  flush();
  file_.commit();
  result_.checksum = checksum_.value();
  result_.stats.bytes_out = result_.size;
  return std::move(result_);
}

}  // namespace millrace::mapreduce

#pragma once

#include <memory>
#include <string>

#include "mapreduce/job.hpp"
#include "mapreduce/progress_reporter.hpp"
#include "sys/io/stream.hpp"

namespace millrace::mapreduce {

// Of the last bytes within a file's first `size`. It tells a file that has grown from one that was rewritten.
std::uint64_t checksum_of_tail(int fd, std::uint64_t size, const std::string& name);

// The content of a part of an input, decompressed. It fails if the file has changed since it was listed,
// except by growing.
class InputSource final : public sys::Source {
 public:
  InputSource(const InputFile& input, std::uint64_t begin, std::uint64_t end, ProgressReporter& reporter);
  ~InputSource() override;

  std::size_t read(std::span<char> into) override;
  const std::string& name() const override;

  // How many lines of the file come before this part. It reads them, so it is for messages only.
  std::uint64_t lines_before() const;
  bool starts_file() const;
  bool ends_file() const;
  std::uint64_t end() const;

  // Once all is read: whether the file now goes on, so that its last record here may be half written.
  bool has_grown() const;

 private:
  class RawBytes;
  ProgressReporter& reporter_;
  std::unique_ptr<RawBytes> stored_;
  std::unique_ptr<sys::Source> decompressed_;
};

}  // namespace millrace::mapreduce

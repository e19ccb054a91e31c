#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// Byte streams that can be layered: a descriptor at the bottom, and compression or framing on top.
namespace millrace::sys {

// The interface of a stream of bytes that is read.
class Source {
 public:
  virtual ~Source() = default;

  // Waits for at least one byte, and returns 0 only at the end.
  virtual std::size_t read(std::span<char> into) = 0;

  // Returns the name of this input for messages.
  virtual const std::string& name() const = 0;
};

// Returns less than the size of `into` only at the end.
std::size_t read_fully(Source& source, std::span<char> into);

// The interface of a stream of bytes that is written.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void write(std::string_view bytes) = 0;

  // Writes out all buffered bytes. A destructor never flushes, since it could not report a failure.
  virtual void flush() = 0;
};

// A Source that reads from a descriptor, which it does not own.
class FdSource final : public Source {
 public:
  FdSource(int fd, std::string name) : fd_(fd), name_(std::move(name)) {}
  std::size_t read(std::span<char> into) override;
  const std::string& name() const override { return name_; }

 private:
  int fd_;
  std::string name_;
};

// A Sink that buffers small writes to a descriptor, which it does not own.
class FdSink final : public Sink {
 public:
  FdSink(int fd, std::string name) : fd_(fd), name_(std::move(name)) {}
  void write(std::string_view bytes) override;
  void flush() override;

 private:
  int fd_;
  std::string name_;
  std::string held_;
};

}  // namespace millrace::sys

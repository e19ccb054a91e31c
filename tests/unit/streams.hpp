#pragma once

#include <algorithm>
#include <string>

#include "sys/io/stream.hpp"

namespace millrace::test {

// Gives its bytes at most `step` at a time.
class Trickle final : public sys::Source {
 public:
  Trickle(std::string bytes, std::size_t step) : bytes_(std::move(bytes)), step_(step) {}
  std::size_t read(std::span<char> into) override {
    const std::size_t size = bytes_.copy(into.data(), std::min(step_, into.size()), at_);
    at_ += size;
    return size;
  }
  const std::string& name() const override { return name_; }

 private:
  std::string bytes_;
  std::size_t step_;
  std::size_t at_ = 0;
  std::string name_ = "input";
};

struct Collected final : sys::Sink {
  void write(std::string_view bytes) override { text += bytes; }
  void flush() override {}
  std::string text;
};

}  // namespace millrace::test

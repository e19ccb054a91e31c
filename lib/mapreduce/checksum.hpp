#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace millrace::mapreduce {

// The checksum of a file of the result, or of a stream that is an input.
class Checksum {
 public:
  Checksum();
  void add(std::string_view bytes);
  std::uint64_t value() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

// Calls `on_block` now and then.
std::uint64_t checksum_of_file(const std::string& path, const std::function<void()>& on_block = [] {});

// 128 bits, in hexadecimal.
std::string digest(std::string_view bytes);

}  // namespace millrace::mapreduce

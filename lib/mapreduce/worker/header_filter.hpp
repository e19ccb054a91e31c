#pragma once

#include <string>
#include <vector>

#include "mapreduce/text/header.hpp"
#include "mapreduce/worker/command.hpp"

namespace millrace::mapreduce {

// Each --map gets the header, and one such as cat or cut passes it on, once for each split. This takes it off
// the front of the command's output, so that the result does not depend on the splits.
class HeaderFilter {
 public:
  // A header that the command has changed may be data after all.
  enum class IfChanged { drop, refuse };

  HeaderFilter(const Header& header, const Input& input, IfChanged if_changed, const Command::Drain& next);

  void add(std::string_view output);
  void finish();

 private:
  bool is_name(std::string_view cell) const;
  std::size_t size_of_header() const;

  const Header& header_;
  const Input& input_;
  IfChanged if_changed_;
  const Command::Drain& next_;
  std::vector<std::string_view> names_;
  std::string held_;
  bool decided_ = false;
};

}  // namespace millrace::mapreduce

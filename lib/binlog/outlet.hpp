#pragma once

#include <optional>
#include <string>

#include "binlog/mask/masker.hpp"
#include "binlog/tap.hpp"
#include "source/debezium.hpp"

namespace millrace::binlog {

struct OutletOptions {
  source::Format format = source::Format::millrace;
  source::RedactionRules rules;
  std::string key_file;
  std::string control_socket;
};

// The way from a Writer to standard output: past the control socket, the masks and the format. A stage that
// is not asked for is not there, and costs nothing.
class Outlet {
 public:
  explicit Outlet(const OutletOptions& options);

  sys::Sink& sink() { return *first_; }

 private:
  sys::FdSink output_;
  std::optional<source::DebeziumLines> debezium_;
  std::optional<mask::Masker> masker_;
  std::optional<Tap> tap_;
  std::optional<control::Server> panel_;
  sys::Sink* first_ = &output_;
};

}  // namespace millrace::binlog

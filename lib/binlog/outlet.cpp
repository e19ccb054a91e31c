#include "binlog/outlet.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/terminal.hpp"

namespace millrace::binlog {
namespace {

// In a pipeline, the terminal is for the programs after this one.
bool shows_progress() {
  struct stat output{};
  return cli::stderr_is_terminal() && ::fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
}

}  // namespace

Outlet::Outlet(const OutletOptions& options) : output_(STDOUT_FILENO, "standard output") {
  if (options.format == source::Format::debezium) first_ = &debezium_.emplace(*first_);
  if (!options.rules.empty()) {
    const std::string key = options.rules.needs_key() ? mask::load_key(options.key_file) : "";
    first_ = &masker_.emplace(*first_, options.rules, key);
  }
  if (options.control_socket.empty() && !shows_progress()) return;
  first_ = &tap_.emplace(*first_);
  control::Handlers controls = tap_->controls();
  if (!shows_progress()) controls.progress = nullptr;
  panel_.emplace(options.control_socket, std::move(controls));
}

}  // namespace millrace::binlog

#include "sys/process/environment.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <string>

namespace millrace::sys {
namespace {

bool counts(const std::string& name, std::string_view command = "true") {
  ::setenv(name.c_str(), "7", 1);
  const bool found = std::ranges::count(significant_environment(command), name + "=7") == 1;
  ::unsetenv(name.c_str());
  return found;
}

TEST_CASE("variables that describe the login or the allocation are not significant") {
  CHECK(counts("STAGE"));
  CHECK(counts("SSH_TTY_OF_OURS"));
  CHECK(counts("SLURM_ARRAY_TASK_ID"));
  CHECK_FALSE(counts("SSH_TTY"));
  CHECK_FALSE(counts("SLURM_JOB_ID"));
}

TEST_CASE("a variable that the command mentions is significant") {
  CHECK(counts("SLURM_JOB_ID", "echo ${SLURM_JOB_ID}"));
  CHECK(counts("TMUX", "TMUX_PANE= printenv TMUX"));
  CHECK_FALSE(counts("TMUX", "echo $TMUX_PANE $NO_TMUX"));
}

}  // namespace
}  // namespace millrace::sys

#pragma once

#include <functional>
#include <string_view>

namespace millrace::cli {

inline constexpr std::string_view kVersion = "0.1.0";
inline constexpr int kClosedPipeStatus = 141;

struct ExitStatuses {
  int failure = 1;
  int usage = 2;
};

// Ends the program with this status and no message, unwinding on the way.
struct Exit {
  int status;
};

// The frame of every main(): runs `body`, and turns an exception into one message and a status.
// SIGPIPE is ignored from here on, so whoever starts a child must restore it there.
int run_program(std::string_view name, const std::function<int()>& body, ExitStatuses statuses = {});

std::string_view program_name();

}  // namespace millrace::cli

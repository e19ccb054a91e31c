#pragma once

#include <optional>

#include "batch/output/destination.hpp"
#include "batch/resume/checkpoint.hpp"
#include "batch/resume/job_log.hpp"
#include "batch/settings.hpp"

// The runs that would lose output or input. Each function throws, with a way on.
namespace millrace::batch {

// One file cannot be two of the list, the log and the output.
void refuse_shared_files(const Settings& settings);

// A resumed run must not pass off the output of the remaining jobs as that of the whole list.
void refuse_if_output_is_lost(const Settings& settings, const OutputDestination& destination,
                              const LoggedJobs& logged_jobs, const std::optional<Checkpoint>& checkpoint);

// After the machine went down, what follows the checkpoint may be torn, and nothing tells which of it is
// ours. Only a file that --output names is cut back without asking.
void refuse_if_end_is_uncertain(const Settings& settings, const OutputDestination& destination,
                                const Checkpoint& checkpoint);

}  // namespace millrace::batch

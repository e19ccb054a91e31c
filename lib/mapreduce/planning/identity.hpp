#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mapreduce/coordinator/journal.hpp"
#include "mapreduce/planning/inputs.hpp"
#include "mapreduce/planning/job_request.hpp"

// A job's identity is two digests, "STAGES:INPUTS". The first is of what it computes. The second is of the
// inputs as they are now, and of how they are cut into tasks. What commands read is known for each task, and
// is part of neither.
namespace millrace::mapreduce {

std::string identity_of_job(const JobRequest& request, const std::vector<ListedInput>& inputs);
bool has_same_stages(std::string_view identity, std::string_view other);

// Equal for two runs of the same command line, whatever its files hold.
std::string name_of_job(const JobRequest& request);

// If format 1 wrote `history` for this very job, gives it today's identity. It then loses the tasks that ran
// the user's code, since what they read was not recorded.
void upgrade_identity(JobState& state, const JobRequest& request, const std::vector<ListedInput>& inputs);

}  // namespace millrace::mapreduce

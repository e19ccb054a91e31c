#pragma once

#include <string>
#include <vector>

#include "mapreduce/planning/inputs.hpp"
#include "mapreduce/planning/job_request.hpp"

// The digests that identified a job in version 1 of the journal. They are used only to recognise such a
// journal, so they must not change.
namespace millrace::mapreduce::v1 {

std::string name_of_job(const JobRequest& request);

// One digest of the options, the inputs, and the files that the commands name as words.
std::string identity_of_job(const JobRequest& request, const std::vector<ListedInput>& inputs);

}  // namespace millrace::mapreduce::v1

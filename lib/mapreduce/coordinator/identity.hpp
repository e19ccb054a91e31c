#pragma once

#include "mapreduce/coordinator/inputs.hpp"
#include "mapreduce/coordinator/request.hpp"

namespace millrace::mapreduce {

// Equal for two runs of the same command line, whatever its files hold.
std::string name_of_job(const Request& request);

// Equal for two runs only if one may use the other's results.
std::string identity_of_job(const Request& request, const std::vector<ListedInput>& inputs);

// Notices when the plug-in, or a script that a command names, is edited under a running job.
class ScriptWatch {
 public:
  explicit ScriptWatch(const Job& job);
  void require_unchanged();

 private:
  struct Script {
    std::string path;
    std::string stamp;
    std::string version;
  };
  std::vector<Script> scripts_;
};

}  // namespace millrace::mapreduce

#include "mapreduce/coordinator/identity.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <set>

#include "launch/message.hpp"
#include "mapreduce/coordinator/named_paths.hpp"
#include "mapreduce/coordinator/settings.hpp"
#include "sys/directory.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::uint64_t kLargestHashedFile = 16 << 20;

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

// Empty unless `path` is a regular file. What /dev/stderr and the like lead to is no part of a job.
std::string stamp_of_file(const std::string& path) {
  struct stat status{};
  if (path.starts_with("/dev/fd/") || path.starts_with("/dev/std") || path.starts_with("/proc/")) return {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return fmt::format("{} {} {}", status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

// Unlike its stamp, this outlasts saving a small file unchanged.
std::string version_of_file(const std::string& path) {
  std::string stamp = stamp_of_file(path);
  if (stamp.empty() || ::access(path.c_str(), R_OK) != 0) return stamp;
  if (sys::file_size(sys::open_file(path, O_RDONLY).get(), path) > kLargestHashedFile) return stamp;
  return digest(sys::read_file(path));
}

// A command may well write to the other files that it names, such as a log or a lock.
bool is_script(const std::string& path) {
  constexpr std::string_view kSuffixes[] = {".awk", ".bash", ".jq", ".js",  ".lua", ".php", ".pl",
                                            ".py",  ".R",    ".rb", ".sed", ".sh",  ".so"};
  if (stamp_of_file(path).empty() || ::access(path.c_str(), R_OK) != 0) return false;
  std::string head(2, '\0');
  head.resize(sys::read_at(sys::open_file(path, O_RDONLY).get(), head, 0, path));
  return head.starts_with("#!") ||
         std::any_of(std::begin(kSuffixes), std::end(kSuffixes),
                     [&](std::string_view suffix) { return path.ends_with(suffix); });
}

// The job as format 1 encoded it. Any setting that came later makes it another job.
launch::Encoder encode_job(const Job& job) {
  launch::Encoder parts;
  parts(job.mapper, job.reducer, job.format.separator, job.format.csv, job.format.header,
        job.format.decimal_comma, job.map_command, job.combine_command, job.reduce_command, job.ok_statuses,
        job.plugin, job.key_columns, job.aggregates.size());
  for (const Aggregate& aggregate : job.aggregates) parts(aggregate.operation, aggregate.column);
  parts(job.key_fields, job.partition_fields);
  auto later = settings_of(job);
  for (const char* name :
       {"mapper", "reducer", "separator", "csv", "header", "decimal-comma", "map", "combine", "reduce",
        "ok-status", "plugin", "key", "agg", "key-fields", "partition-fields"}) {
    later.erase(name);
  }
  if (!later.empty()) parts(later);
  return parts;
}

}  // namespace

std::string name_of_job(const Request& request) {
  launch::Encoder parts = encode_job(request.job);
  parts(request.operands, sys::real_path("."));
  return digest(parts.take());
}

std::string identity_of_job(const Request& request, const std::vector<ListedInput>& inputs) {
  const Job& job = request.job;
  launch::Encoder parts = encode_job(job);
  parts(request.partitions, request.split_size);
  if (job.maps_with_users_code() || job.reduces_with_users_code()) parts(sys::real_path("."));
  for (const ListedInput& listed : inputs) parts(listed.input.name, listed.version);
  for (const std::string& path : paths_named_by(job)) parts(version_of_file(path));
  return digest(parts.take());
}

ScriptWatch::ScriptWatch(const Job& job) {
  const std::vector<std::string> paths = paths_named_by(job);
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    if (is_script(path)) scripts_.push_back({path, stamp_of_file(path), version_of_file(path)});
  }
}

void ScriptWatch::require_unchanged() {
  for (Script& script : scripts_) {
    const std::string stamp = stamp_of_file(script.path);
    if (std::exchange(script.stamp, stamp) == stamp || version_of_file(script.path) == script.version)
      continue;
    sys::fail("{} changed while the job ran, which would mix two versions in the result: run it again",
              script.path);
  }
}

}  // namespace millrace::mapreduce

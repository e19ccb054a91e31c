#include "mapreduce/planning/identity_v1.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cctype>
#include <utility>

#include "launch/message.hpp"
#include "mapreduce/planning/settings.hpp"
#include "sys/io/directory.hpp"
#include "sys/io/files.hpp"
#include "sys/process/environment.hpp"
#include "sys/text/digest.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce::v1 {
namespace {

constexpr int kDeepestQuoting = 3;
constexpr std::uint64_t kLargestHashedFile = 16 << 20;

std::string variable(const std::string& name) { return std::string(sys::environment_variable(name.c_str())); }

// Splits shell code into words. It need not be exact: a word that names no file is ignored.
class WordSplitter {
 public:
  WordSplitter(std::string_view code, int depth, std::vector<std::string>& words)
      : rest_(code), depth_(depth), words_(words) {}

  void run() {
    while (!rest_.empty()) {
      const char byte = take();
      if (byte == '\\' && quote_ != '\'' && !rest_.empty()) {
        if (const char escaped = take(); escaped != '\n') word_ += escaped;
      } else if (byte == quote_) {
        quote_ = 0;
      } else if (byte == '$' && quote_ != '\'') {
        expand_variable();
      } else if (quote_ != 0) {
        word_ += byte;
      } else {
        take_unquoted(byte);
      }
    }
    end_word();
  }

 private:
  char take() {
    const char byte = rest_.front();
    rest_.remove_prefix(1);
    return byte;
  }

  void take_unquoted(char byte) {
    if (byte == '\'' || byte == '"') {
      quote_ = byte;
    } else if (byte == '~' && word_.empty()) {
      word_ = variable("HOME");
    } else if (std::string_view(" \t\n;|&()`<>").find(byte) == std::string_view::npos) {
      word_ += byte;
    } else {
      end_word();
      if (byte == '<' || byte == '>') redirected_ = true;
      if (byte == '(') redirected_ = false;
    }
  }

  void expand_variable() {
    const bool braced = rest_.starts_with('{');
    if (braced) take();
    std::string name;
    while (!rest_.empty() &&
           (std::isalnum(static_cast<unsigned char>(rest_.front())) || rest_.front() == '_')) {
      name += take();
    }
    if (braced && rest_.starts_with('}')) take();
    word_ += variable(name);
  }

  void end_word() {
    const std::string word = std::exchange(word_, {});
    if (word.empty() || std::exchange(redirected_, false)) return;
    words_.push_back(word);
    if (const std::size_t equals = word.find('='); equals != std::string::npos) {
      words_.push_back(word.substr(equals + 1));
    } else if (word.size() > 2 && word[0] == '-' && word[1] != '-') {
      words_.push_back(word.substr(2));
    }
    if (depth_ < kDeepestQuoting && word.find_first_of(" \t\n(\"'") != std::string::npos) {
      WordSplitter(word, depth_ + 1, words_).run();
    }
  }

  std::string_view rest_;
  int depth_;
  std::vector<std::string>& words_;
  std::string word_;
  char quote_ = 0;
  bool redirected_ = false;
};

// The program's path, or an empty string if it is not found.
std::string find_program(const std::string& word) {
  if (word.find('/') != std::string::npos) return {};
  const std::string search_path = variable("PATH");
  for (const std::string_view directory : sys::split(search_path, ':')) {
    std::string path = fmt::format("{}/{}", directory.empty() ? "." : directory, word);
    if (::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

std::vector<std::string> words_of_command(std::string_view command) {
  std::vector<std::string> words;
  WordSplitter(command, 0, words).run();
  return words;
}

std::vector<std::string> paths_named_by(const Job& job) {
  std::vector<std::string> paths{job.plugin};
  for (const std::string& command : {job.map_command, job.combine_command, job.reduce_command}) {
    std::string entered;
    bool after_cd = false;
    for (const std::string& word : words_of_command(command)) {
      paths.insert(paths.end(), {word, find_program(word)});
      const std::string there = word.starts_with('/') ? word : entered + word;
      if (there != word) paths.push_back(there);
      if (std::exchange(after_cd, word == "cd" || word == "pushd")) entered = there + "/";
    }
  }
  return paths;
}

// Empty unless `path` is a regular file. The file behind /dev/stderr and the like is not part of a job.
std::string stamp_of_file(const std::string& path) {
  struct stat status{};
  if (path.starts_with("/dev/fd/") || path.starts_with("/dev/std") || path.starts_with("/proc/")) return {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return fmt::format("{} {} {}", status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

// A small file is identified by its content, so saving it unchanged keeps its version.
std::string version_of_file(const std::string& path) {
  std::string stamp = stamp_of_file(path);
  if (stamp.empty() || ::access(path.c_str(), R_OK) != 0) return stamp;
  if (sys::file_size(sys::open_file(path, O_RDONLY).get(), path) > kLargestHashedFile) return stamp;
  return sys::digest(sys::read_file(path));
}

// Encodes the job as version 1 did. A job that uses a later setting gets a different encoding.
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

std::string name_of_job(const JobRequest& request) {
  launch::Encoder parts = encode_job(request.job);
  parts(request.operands, sys::real_path("."));
  return sys::digest(parts.take());
}

std::string identity_of_job(const JobRequest& request, const std::vector<ListedInput>& inputs) {
  const Job& job = request.job;
  launch::Encoder parts = encode_job(job);
  parts(request.partitions, request.split_size);
  if (job.maps_with_users_code() || job.reduces_with_users_code()) parts(sys::real_path("."));
  for (const ListedInput& listed : inputs) parts(listed.input.name, listed.version);
  for (const std::string& path : paths_named_by(job)) parts(version_of_file(path));
  return sys::digest(parts.take());
}

}  // namespace millrace::mapreduce::v1

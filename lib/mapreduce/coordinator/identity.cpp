#include "mapreduce/coordinator/identity.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "launch/message.hpp"
#include "sys/directory.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr std::uint64_t kLargestHashedFile = 16 << 20;
constexpr int kDeepestQuoting = 3;

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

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

// Empty if there is none.
std::string find_program(const std::string& word) {
  if (word.find('/') != std::string::npos) return {};
  const std::string search_path = variable("PATH");
  for (const std::string_view directory : sys::split(search_path, ':')) {
    std::string path = fmt::format("{}/{}", directory.empty() ? "." : directory, word);
    if (::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

// All that the job's words could name, whether it exists or not: here, on PATH, or where a "cd" has led.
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

}  // namespace

std::vector<std::string> words_of_command(std::string_view command) {
  std::vector<std::string> words;
  WordSplitter(command, 0, words).run();
  return words;
}

std::string name_of_job(const Request& request) {
  launch::Encoder parts;
  parts(request.job, request.operands, sys::real_path("."));
  return digest(parts.take());
}

std::string identity_of_job(const Request& request, const std::vector<ListedInput>& inputs) {
  const Job& job = request.job;
  launch::Encoder parts;
  parts(job, request.partitions, request.split_size);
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

#include "mapreduce/coordinator/identity.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdlib>

#include "launch/message.hpp"
#include "sys/directory.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace millrace::mapreduce {
namespace {

constexpr off_t kLargestHashedFile = 16 << 20;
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
std::string version_of_file(const std::string& path) {
  struct stat status{};
  if (path.starts_with("/dev/fd/") || path.starts_with("/dev/std") || path.starts_with("/proc/")) return {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  if (status.st_size <= kLargestHashedFile && ::access(path.c_str(), R_OK) == 0)
    return digest(sys::read_file(path));
  return fmt::format("{} {} {}", status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::string version_of_program(const std::string& word) {
  if (word.find('/') != std::string::npos) return {};
  const std::string search_path = variable("PATH");
  for (const std::string_view directory : sys::split(search_path, ':')) {
    const std::string path = fmt::format("{}/{}", directory.empty() ? "." : directory, word);
    if (::access(path.c_str(), X_OK) == 0) return version_of_file(path);
  }
  return {};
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
  parts(job, request.partitions, request.split_size, version_of_file(job.plugin));
  if (job.maps_with_users_code() || job.reduces_with_users_code()) parts(sys::real_path("."));
  for (const ListedInput& listed : inputs) parts(listed.input.name, listed.version);
  for (const std::string& command : {job.map_command, job.combine_command, job.reduce_command}) {
    for (const std::string& word : words_of_command(command))
      parts(version_of_file(word), version_of_program(word));
  }
  return digest(parts.take());
}

}  // namespace millrace::mapreduce

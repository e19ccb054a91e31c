#include "batch/command/shell.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <climits>
#include <cstdlib>

#include "batch/command/quoting.hpp"
#include "batch/command/word.hpp"
#include "sys/process/environment.hpp"
#include "sys/text/text.hpp"

namespace millrace::batch {
namespace {

// The builtins of bash and dash.
constexpr std::string_view kBuiltins =
    " . : alias bg bind break builtin caller cd chdir command compgen complete compopt continue declare dirs"
    " disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local"
    " logout mapfile popd printf pushd pwd read readarray readonly return set shift shopt source suspend"
    " test times trap true type typeset ulimit umask unalias unset wait [ ";

// With one of these set, bash runs other code first, finds programs differently, or rewrites the variable.
constexpr const char* kBashSettings[] = {"BASH_ENV", "SHELLOPTS", "BASHOPTS", "EXECIGNORE",
                                         "POSIXLY_CORRECT"};

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_plain_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || byte >= 0x80 ||
         std::string_view("_-+./:@,=%").find(c) != std::string::npos;
}

bool is_working_directory(const std::string& path) {
  struct stat named{};
  struct stat ours{};
  return path.starts_with('/') && ::stat(path.c_str(), &named) == 0 && ::stat(".", &ours) == 0 &&
         named.st_dev == ours.st_dev && named.st_ino == ours.st_ino;
}

}  // namespace

std::string choose_shell() {
  constexpr std::string_view kFamily[] = {"sh", "ash", "bash", "dash", "ksh", "ksh93", "mksh", "yash", "zsh"};
  const std::string shell(sys::environment_variable("SHELL"));
  const bool usable = std::ranges::count(kFamily, file_name(shell)) > 0 &&
                      (shell.find('/') == std::string::npos || ::access(shell.c_str(), X_OK) == 0);
  if (usable && shell != "/bin/sh") return shell;
  // cron sets /bin/sh whatever the user's shell is, and the line was most likely tried in bash.
  for (const char* bash : {"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"}) {
    if (::access(bash, X_OK) == 0) return bash;
  }
  return "/bin/sh";
}

bool is_builtin(const std::string& name) {
  return name.find(' ') == std::string::npos && kBuiltins.find(' ' + name + ' ') != std::string::npos;
}

std::optional<std::vector<std::string>> plain_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    const bool was_in_word = std::exchange(in_word, c != ' ' && c != '\t');
    if (!in_word) continue;
    if (!was_in_word) words.emplace_back();
    if (c == '\'' || c == '"') {
      const std::size_t end = line.find_first_of(c == '"' ? "\"$`\\" : "'", at + 1);
      if (end == std::string::npos || line[end] != c) return std::nullopt;
      words.back() += line.substr(at + 1, end - at - 1);
      at = end;
    } else if (is_plain_character(c)) {
      words.back() += c;
    } else {
      return std::nullopt;
    }
  }
  if (words.empty() || words.front().empty() || words.front().find_first_of("=%") != std::string::npos)
    return std::nullopt;
  return words;
}

Shell::Shell(std::string path) : path_(std::move(path)) {
  char resolved[PATH_MAX];
  const bool found = path_.starts_with('/') && ::realpath(path_.c_str(), resolved) != nullptr;
  const std::string_view name = found ? file_name(resolved) : "";
  const auto is_set = [](const char* setting) { return std::getenv(setting) != nullptr; };
  // Under sshd, bash -c may read ~/.bashrc, which a line that skips the shell would not see.
  skips_bashrc_ = name == "bash" && (is_set("SSH_CLIENT") || is_set("SSH2_CLIENT"));
  if (name == "dash") kind_ = Kind::dash;
  if (name == "bash" && std::ranges::none_of(kBashSettings, is_set)) kind_ = Kind::bash;
  // A shell has its own default for PATH, and its own reading of ~ and % in it.
  const std::string_view search_path = sys::environment_variable("PATH");
  if (search_path.empty() || search_path.find_first_of("~%") != std::string::npos)
    kind_ = Kind::unpredictable;
  for (const auto directory : sys::split(search_path, ':')) directories_.emplace_back(directory);
  if (kind_ != Kind::unpredictable) adopt_environment();
}

void Shell::adopt_environment() const {
  char directory[PATH_MAX];
  if (!is_working_directory(std::string(sys::environment_variable("PWD"))) &&
      ::getcwd(directory, sizeof directory) != nullptr) {
    ::setenv("PWD", directory, 1);
  }
  if (std::getenv("IFS") != nullptr) ::setenv("IFS", " \t\n", 1);
  if (std::getenv("OPTIND") != nullptr) ::setenv("OPTIND", "1", 1);
  std::vector<std::string> dropped;
  if (kind_ == Kind::bash) {
    ::setenv("SHLVL", "0", 0);
    dropped = {"PS1", "PS2"};
    if (::access((std::string(sys::environment_variable("OLDPWD")) + "/").c_str(), F_OK) != 0)
      dropped.emplace_back("OLDPWD");
  } else {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view name = sys::split(*entry, '=').front();
      if (!is_name(widen(name))) dropped.emplace_back(name);
    }
  }
  for (const std::string& name : dropped) ::unsetenv(name.c_str());
}

// Without "--", a line that starts with a dash would be an option of the shell.
sys::Command Shell::interpreted(const std::string& line) const {
  if (skips_bashrc_) return {.argv = {path_, "--norc", "-c", "--", line}};
  return {.argv = {path_, "-c", "--", line}};
}

// The result is not cached, since a job may install or remove a program.
std::optional<std::string> Shell::find_program(const std::string& name) const {
  if (name.find('/') != std::string::npos) return name;
  for (const std::string& directory : directories_) {
    std::string path = (directory.empty() ? "." : directory) + (directory.ends_with('/') ? "" : "/") + name;
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) return path;
  }
  return std::nullopt;
}

std::optional<sys::Command> Shell::direct(std::string_view line) const {
  auto words = kind_ == Kind::unpredictable ? std::nullopt : plain_words(line);
  if (!words) return std::nullopt;
  const std::string& name = words->front();
  if (is_reserved_word(name) || is_builtin(name)) return std::nullopt;
  if (kind_ == Kind::bash && std::getenv(("BASH_FUNC_" + name + "%%").c_str()) != nullptr)
    return std::nullopt;
  std::optional<std::string> program = find_program(name);
  if (!program) return std::nullopt;
  sys::Command command{.argv = std::move(*words), .program = std::move(*program)};
  if (kind_ == Kind::bash) command.environment = {"_=" + command.program};
  return command;
}

}  // namespace millrace::batch

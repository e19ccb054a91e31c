#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace millrace::cli {

// A program's command line, with --help and --version. It keeps CLI11, which is slow to compile, in one
// source file. `names` reads like "-j,--jobs". Handlers run once for each occurrence, in the order typed.
class Options {
 public:
  using Handler = std::function<void(const std::string&)>;

  // Where options may stand. In both cases "--" ends them.
  enum class Placement { anywhere, before_operands };

  // `operands` completes the usage line, as in "[FILE...]". It may place "[OPTION...]" itself.
  Options(const std::string& summary, const std::string& operands);
  ~Options();

  void flag(const std::string& names, const std::string& help, std::function<void()> handle);
  void flag(const std::string& names, const std::string& help, bool& into);

  // A UsageError from `handle` is prefixed with the option's name.
  void value(const std::string& names, const std::string& kind, const std::string& help, Handler handle);
  void value(const std::string& names, const std::string& kind, const std::string& help, std::string& into);
  void value(const std::string& names, const std::string& kind, const std::string& help,
             std::vector<std::string>& into);

  // Returns the operands. Throws a UsageError, or Exit after --help or --version.
  std::vector<std::string> parse(int argc, const char* const* argv,
                                 Placement placement = Placement::anywhere);

  // The long names of the options that parse() has seen, in the order typed.
  std::vector<std::string> given() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace millrace::cli

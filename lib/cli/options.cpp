#include "cli/options.hpp"

#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/program.hpp"
#include "sys/error.hpp"
#include "sys/io/fd.hpp"

namespace millrace::cli {
namespace {

class HelpFormatter final : public CLI::Formatter {
 public:
  explicit HelpFormatter(std::string operands) : operands_(std::move(operands)) {}

  std::string make_usage(const CLI::App*, std::string name) const override {
    const bool is_placed = operands_.find("[OPTION...]") != std::string::npos;
    return fmt::format("Usage: {} {}{}\n", name, is_placed ? "" : "[OPTION...] ", operands_);
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_expected_min() > 0 ? " " + option->get_type_name() : "";
  }

 private:
  std::string operands_;
};

[[noreturn]] void print_and_exit(const std::string& text) {
  sys::write_all(STDOUT_FILENO, text, "standard output");
  throw Exit{0};
}

// Rejects unknown options, which CLI11 returns among the operands. CLI11's own positional arguments are not
// used, because they would split "[a,b]" in two.
std::vector<std::string> operands_among(std::vector<std::string> words, Options::Placement placement) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      words.erase(word);
      break;
    }
    // What follows "=" could be a password.
    if (word->size() > 1 && word->front() == '-') {
      sys::fail_usage("unknown option {}", word->substr(0, word->find('=')));
    }
    if (placement == Options::Placement::before_operands) break;
  }
  return words;
}

}  // namespace

struct Options::Parser {
  CLI::App app;
};

Options::Options(const std::string& summary, const std::string& operands)
    : parser_(std::make_unique<Parser>()) {
  CLI::App& app = parser_->app;
  app.name(std::string(program_name()))->description(summary)->allow_extras();
  app.formatter(std::make_shared<HelpFormatter>(operands));
  app.footer(fmt::format("The manual: man {}", program_name()));
  app.set_help_flag("-h,--help", "Print this help");
  flag("--version", "Print the version",
       [] { print_and_exit(fmt::format("{} (Millrace) {}\n", program_name(), kVersion)); });
}

Options::~Options() = default;

void Options::flag(const std::string& names, const std::string& help, std::function<void()> handle) {
  parser_->app.add_flag_callback(names, std::move(handle), help)->disable_flag_override()->trigger_on_parse();
}

void Options::flag(const std::string& names, const std::string& help, bool& into) {
  flag(names, help, [&into] { into = true; });
}

void Options::value(const std::string& names, const std::string& kind, const std::string& help,
                    Handler handle) {
  auto on_value = [name = names.substr(names.rfind(',') + 1),
                   handle = std::move(handle)](const CLI::results_t& values) {
    try {
      handle(values.back());
    } catch (const sys::UsageError& error) {
      sys::fail_usage("{}: {}", name, error.what());
    }
    return true;
  };
  parser_->app.add_option(names, CLI::callback_t(std::move(on_value)), help)
      ->type_name(kind)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->trigger_on_parse();
}

void Options::value(const std::string& names, const std::string& kind, const std::string& help,
                    std::string& into) {
  value(names, kind, help, [&into](const std::string& text) { into = text; });
}

void Options::value(const std::string& names, const std::string& kind, const std::string& help,
                    std::vector<std::string>& into) {
  value(names, kind, help, [&into](const std::string& text) { into.push_back(text); });
}

std::vector<std::string> Options::parse(int argc, const char* const* argv, Placement placement) {
  CLI::App& app = parser_->app;
  app.prefix_command(placement == Placement::before_operands);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    print_and_exit(app.help());
  } catch (const CLI::ParseError& error) {
    throw sys::UsageError(error.what());
  }
  return operands_among(app.remaining(), placement);
}

std::vector<std::string> Options::given() const {
  std::vector<std::string> names;
  for (const CLI::Option* option : parser_->app.parse_order()) names.push_back(option->get_name());
  return names;
}

}  // namespace millrace::cli

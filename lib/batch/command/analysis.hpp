#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "batch/command/scanner.hpp"

// The scanner finds a script's words and commands. The rules declared here say what each command does with
// its words: builtins.cpp has those of the shell, and programs.cpp and interpreters.cpp the others.
namespace millrace::batch {

// What is learnt of a template and of the scripts inside it.
struct ScriptAnalysis {
  explicit ScriptAnalysis(const ScanSettings& scan_settings);

  QuotingContext& context(char32_t placeholder) { return contexts[placeholder - kFirstPlaceholder]; }
  void refuse(Text part, std::string_view why);
  void allow_only_numbers(Text part);
  void evaluate_as_arithmetic(const Word& word, std::set<Script> if_assigned = {});

  // For syntax or a command of which nothing is known, and which may therefore evaluate any argument.
  void lose_track(const std::string& cause);

  // For code that cannot be read here, and that may evaluate any variable.
  void run_unseen_code(const std::string& cause, const TextOrigins& also_given = {});

  // Whether the word may be several, also by a placeholder with several values.
  bool may_be_several(const Word& word) const;

  // The text that an expansion may give: in a command's output or a file's name, any argument used so far.
  TextOrigins anything_so_far() const { return {.argument = arguments_in_use}; }

  const ScanSettings& settings;
  std::vector<QuotingContext> contexts;
  DataFlow flow;
  std::function<void(const Script&)> scan_nested;
  std::set<Script> scanned;  // Scripts and functions, since su -s /bin/sh -c leads to one in two ways.
  int nesting = 0;
  TextOrigins typed_input;  // What echo, printf or <<< gives the command that is being judged.

  // False for the first commands, as long as no argument can have left a trace. A loop or a group ends
  // that too, since its commands may run after later ones, or read a redirection that follows them.
  bool arguments_in_use = false;
};

// These shells evaluate arithmetic wherever a builtin wants a number, as in exit or printf %d.
inline constexpr Text kArithmeticShells = U"ksh ksh93 mksh zsh";

// A variable of the data flow that is assigned if the template is run by one of those, or starts one.
inline constexpr char32_t kNumbersAreArithmetic[] = U"#";

inline Text program_name(Text path) { return path.substr(path.rfind('/') + 1); }

// The name under which the data flow knows a file that the template writes.
Script file_variable(Text path);

// Whether the word after this one may be the name of a command.
bool precedes_command(Text word);

// For name[...]=value, or [...]=value as in an array.
void analyze_subscript(ScriptAnalysis& analysis, const Word& word);

// For the words between [[ and ]].
void analyze_conditional(ScriptAnalysis& analysis, Words words);

// `words` start at the command's name. Returns false if that is no builtin.
bool analyze_builtin(ScriptAnalysis& analysis, Words words);
void analyze_assignment(ScriptAnalysis& analysis, const Word& word);

bool is_interpreter(Text name);
void analyze_interpreter(ScriptAnalysis& analysis, Words words);

// A simple command, with the keywords and assignments before it.
void analyze_command(ScriptAnalysis& analysis, Words words);

// Code that a shell reads once the word is expanded, and for which no placeholder can be quoted.
void analyze_code(ScriptAnalysis& analysis, const Word& code, const std::string& reader,
                  std::string_view remedy);

// The file from which a shell reads its script.
void analyze_script_file(ScriptAnalysis& analysis, const Word& file);

// What the command may print. `words` are as for judge_command.
TextOrigins output_of(const ScriptAnalysis& analysis, Words words);

Word joined(Words words);

}  // namespace millrace::batch

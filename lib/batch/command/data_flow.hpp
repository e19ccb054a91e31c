#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// Quoting keeps an argument as data where it stands. From there it may travel, through a variable or a
// command's output, to a place where text is evaluated. This is the record of such ways in one template.
namespace millrace::batch {

// What evaluates a text, which decides the characters that are syntax in it.
enum class Evaluator {
  shell,
  arithmetic,  // Also a variable's name, since its subscript is arithmetic.
  interpreter,
};

// Whether `value` has nothing that `evaluator` takes for syntax.
bool is_harmless(std::string_view value, Evaluator evaluator);

struct Hazard {
  Evaluator evaluator = Evaluator::shell;
  std::string cause{};  // Worded to follow "since".
  std::string_view remedy{};
};

// Where a text may come from.
struct TextOrigins {
  bool argument = false;
  std::set<std::u32string> variables{};

  TextOrigins& operator+=(const TextOrigins& more);
  friend TextOrigins operator+(TextOrigins left, const TextOrigins& right) { return left += right; }
};

// Names for what holds text as a variable does. No variable of the shell is spelled like them.
inline constexpr char32_t kParameters[] = U"@";       // $0, $1 and so on.
inline constexpr char32_t kEveryVariable[] = U"*";    // To read: all that the template assigns.
inline constexpr char32_t kUnknownVariable[] = U"?";  // To assign: one whose name is not known.
inline constexpr char32_t kStandardInput[] = U"<";
inline constexpr char32_t kHereDocuments[] = U"<<";

// The order of commands is ignored: a variable holds all that is ever assigned to it.
class DataFlow {
 public:
  DataFlow();

  void assign(const std::u32string& variable, const TextOrigins& origins);

  // With `if_assigned`, this counts only if the template assigns one of those variables.
  void evaluate(TextOrigins origins, Hazard hazard, std::set<std::u32string> if_assigned = {});

  // The first one of each evaluator that an argument may reach.
  std::vector<Hazard> hazards() const;

 private:
  struct Evaluation {
    TextOrigins origins;
    Hazard hazard;
    std::set<std::u32string> if_assigned;
  };

  std::set<std::u32string> holders_of_arguments() const;

  std::map<std::u32string, TextOrigins> assigned_;
  std::vector<Evaluation> evaluations_;
};

}  // namespace millrace::batch

#include "cli/options.hpp"

#include <doctest/doctest.h>

#include "sys/error.hpp"
#include "sys/text/units.hpp"

using namespace millrace;
using Words = std::vector<std::string>;
using Placement = cli::Options::Placement;

namespace {

struct Sample {
  Words parse(std::vector<const char*> words, Placement placement = Placement::anywhere) {
    cli::Options options("A sample", "[FILE...]");
    options.flag("-0,--null", "", null);
    options.value("-i,--include", "GLOB", "", globs);
    options.value("-j,--jobs", "N", "", [&](const std::string& text) { jobs = sys::parse_count(text); });
    words.insert(words.begin(), "sample");
    return options.parse(static_cast<int>(words.size()), words.data(), placement);
  }

  bool null = false;
  Words globs;
  std::uint64_t jobs = 0;
};

}  // namespace

TEST_CASE_FIXTURE(Sample, "values and operands arrive as typed") {
  CHECK(parse({"[a,b]", "-0j8", "-i", "[x,y]", "--include=-z", "-i", "", "-i", "{}", "-", "", "--", "-j"}) ==
        Words{"[a,b]", "-", "", "-j"});
  CHECK(null);
  CHECK(jobs == 8);
  CHECK(globs == Words{"[x,y]", "-z", "", "{}"});
}

TEST_CASE_FIXTURE(Sample, "the last of a repeated option counts") {
  parse({"-j1", "-0", "-j", "2", "-0"});
  CHECK(jobs == 2);
}

TEST_CASE_FIXTURE(Sample, "a command keeps its own options") {
  CHECK(parse({"-j2", "gzip", "-j9", "--", "-x"}, Placement::before_operands) ==
        Words{"gzip", "-j9", "--", "-x"});
  CHECK(parse({"--", "-odd", "-j9"}, Placement::before_operands) == Words{"-odd", "-j9"});
  CHECK(jobs == 2);
}

TEST_CASE_FIXTURE(Sample, "wrong usage names the option") {
  CHECK_THROWS_WITH_AS(parse({"a", "--password=secret"}), "unknown option --password", sys::UsageError);
  CHECK_THROWS_WITH_AS(parse({"-x", "ls"}, Placement::before_operands), "unknown option -x", sys::UsageError);
  CHECK_THROWS_WITH_AS(parse({"-jx"}), "--jobs: 'x' is not a whole number from 0 to 4294967295",
                       sys::UsageError);
  CHECK_THROWS_AS(parse({"-j"}), sys::UsageError);
}

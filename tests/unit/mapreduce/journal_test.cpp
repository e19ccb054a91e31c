#include "mapreduce/coordinator/journal.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include "mapreduce/coordinator/identity.hpp"
#include "mapreduce/shuffle/merge.hpp"
#include "sys/files.hpp"

using namespace millrace;
using namespace millrace::mapreduce;

namespace {

void overwrite(const std::string& path, std::string_view bytes) {
  sys::write_all(sys::open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), bytes, path);
}

}  // namespace

TEST_CASE("a journal that is cut off or damaged anywhere gives a leading part of its entries") {
  const sys::TemporaryDirectory scratch;
  const std::string path = scratch.path() + "/journal";
  Journal journal(path, History({"job", {{}, {}, {}}, 1, false}));
  for (std::uint32_t index = 0; index < 3; ++index) {
    TaskResult result;
    result.file = "map-" + std::to_string(index);
    journal.record({Phase::map, index}, result);
  }
  const std::string whole = sys::read_file(path);
  std::size_t most_kept = 0;
  for (std::size_t at = whole.find('\n') + 1; at <= whole.size(); ++at) {
    std::string flipped = whole + "\n";
    flipped[at] ^= 1;
    for (const std::string& bytes : {whole.substr(0, at), flipped}) {
      overwrite(path, bytes);
      const std::optional<History> history = read_journal(path);
      std::size_t kept = 0;
      for (std::size_t index = 0; history && index < 3; ++index) {
        if (const auto& result = history->of(Phase::map)[index])
          REQUIRE(result->file == "map-" + std::to_string(kept++));
      }
      REQUIRE((kept >= most_kept && (kept == 3) == (at == whole.size())));
      most_kept = kept;
    }
  }
}

TEST_CASE("a journal of a later format is refused by name") {
  const sys::TemporaryDirectory scratch;
  overwrite(scratch.path() + "/journal", "millrace mapreduce journal 2\n");
  CHECK_THROWS_WITH(read_journal(scratch.path() + "/journal"), doctest::Contains("has format 2"));
}

// The fixture is the job "--map cat --reduce false -r1" over the lines "b\t2" and "a\t1", after its map.
TEST_CASE("a journal and a map's file of format 1 open") {
  const std::optional<History> history = read_journal("tests/fixtures/mapreduce/journal-1");
  REQUIRE(history);
  CHECK(history->plan.reduces == 1);
  const TaskResult& map = history->of(Phase::map).at(0).value();
  Activity activity;
  Gatherer gatherer({"tests/fixtures/mapreduce", 1 << 20}, {}, activity);
  std::string lines;
  for (Merger merger = gatherer.merge({{0, "map-1", map.runs.at(0)}}); !merger.done(); merger.pop()) {
    lines += std::string(merger.front().key_and_value()) + "\n";
  }
  CHECK(lines == "a\t1\nb\t2\n");
}

TEST_CASE("the words of a command are those that may name a file which it reads") {
  ::setenv("MILLRACE_TEST_SCRIPTS", "/scripts", 1);
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"./parse.py|cat", "./parse.py", true},
      {"awk -f 'my file.awk'", "my file.awk", true},
      {"awk -fsum.awk", "sum.awk", true},
      {"grep --file=words", "words", true},
      {"sh -c \"python3 a.py\"", "a.py", true},
      {"python3 \"$MILLRACE_TEST_SCRIPTS\"/a\\ b.py", "/scripts/a b.py", true},
      {"join - <(sort table)", "table", true},
      {"echo >>log; cat", "log", false},
      {"cat 2> log", "log", false},
      {"awk '{ print > \"log\" }'", "log", false},
  };
  for (const auto& [command, word, is_named] : cases) {
    const std::vector<std::string> words = words_of_command(command);
    CHECK_MESSAGE((std::count(words.begin(), words.end(), word) > 0) == is_named, command);
  }
}

#include "sys/files.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include <filesystem>

#include "sys/atomic_file.hpp"
#include "sys/compression.hpp"
#include "sys/error.hpp"

using namespace millrace::sys;
using namespace std::literals;

namespace {

// Gives a few bytes at a time, as a pipe may.
struct Trickle : Source {
  Trickle(std::string_view all, std::size_t at_a_time) : rest(all), step(at_a_time) {}
  const std::string& name() const override { return label; }
  std::size_t read(std::span<char> into) override {
    const std::size_t size = rest.copy(into.data(), std::min(step, into.size()));
    rest.remove_prefix(size);
    return size;
  }

  std::string_view rest;
  std::size_t step;
  std::string label = "sample";
};

struct Collector : Sink {
  void write(std::string_view more) override { bytes += more; }
  void flush() override {}
  std::string bytes;
};

std::string expanded(std::string_view bytes, std::size_t step = 3) {
  Trickle input(bytes, step);
  const auto content = decompress(input);
  std::string all;
  char block[7];
  while (const std::size_t got = content->read(block)) all.append(block, got);
  return all;
}

std::string zstd_frame(std::string_view text) {
  Collector output;
  const auto sink = compress_zstd(output);
  sink->write(text);
  sink->flush();
  return output.bytes;
}

constexpr std::string_view kGzipOfAbc = "\x1f\x8b\x08\0\0\0\0\0\0\x03KLJ\x06\0\xc2\x41\x24\x35\x03\0\0\0"sv;

}  // namespace

TEST_CASE("an atomic file appears at its commit, or leaves nothing") {
  const TemporaryDirectory directory;
  const std::string path = directory.path() + "/result";
  AtomicFile(path).write("abandoned");
  CHECK(std::filesystem::is_empty(directory.path()));

  AtomicFile file(path);
  file.write("whole");
  CHECK(AtomicFile::is_draft(
      std::filesystem::directory_iterator(directory.path())->path().filename().string()));
  CHECK(!std::filesystem::exists(path));
  file.commit();
  CHECK(read_file(path) == "whole");
}

TEST_CASE("an anonymous file has no name, and directories are made with their parents") {
  const TemporaryDirectory directory;
  const std::string nested = directory.path() + "/a/b/";
  make_directories(nested, 0700);
  CHECK(std::filesystem::status(nested).permissions() == std::filesystem::perms::owner_all);
  const UniqueFd file = anonymous_file(nested);
  write_all(file.get(), "abc", "spill");
  CHECK(file_size(file.get(), "spill") == 3);
  CHECK(std::filesystem::is_empty(nested));
}

TEST_CASE("a failed call names the file and the cause") {
  CHECK_THROWS_WITH(read_file("/no/such"), "open /no/such: No such file or directory");
  const UniqueFd full = open_file("/dev/full", O_WRONLY);
  FdSink sink(full.get(), "the log");
  sink.write("x");
  CHECK_THROWS_WITH(sink.flush(), "write the log: No space left on device");
}

TEST_CASE("plain text, gzip members and zstd frames are all read to their end") {
  const std::string large(300'000, 'z');
  for (const std::size_t step : {1UL, 3UL, 1000UL}) {
    CHECK(expanded("", step).empty());
    CHECK(expanded("ab", step) == "ab");
    CHECK(expanded("longer than any magic", step) == "longer than any magic");
    CHECK(expanded(std::string(kGzipOfAbc) + std::string(kGzipOfAbc), step) == "abcabc");
    CHECK(expanded(zstd_frame("abc") + zstd_frame("") + zstd_frame(large), step) == "abc" + large);
  }
}

TEST_CASE("a cut or damaged archive is an error") {
  for (std::string archive : {std::string(kGzipOfAbc), zstd_frame("abc")}) {
    for (std::size_t size = 4; size < archive.size(); ++size) {
      CHECK_THROWS_WITH(expanded(archive.substr(0, size)), "sample: the compressed data is cut off");
    }
    archive[11] ^= 1;
    CHECK_THROWS_AS(expanded(archive), Error);
  }
}

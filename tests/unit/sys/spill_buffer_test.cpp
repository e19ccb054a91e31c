#include "sys/io/spill_buffer.hpp"

#include <doctest/doctest.h>

#include <random>

#include "sys/io/compression.hpp"

using namespace millrace::sys;
using namespace std::literals;

TEST_CASE("a spill buffer reads the same from memory and from disk") {
  for (const std::size_t memory : {4U, 100U}) {
    SpillBuffer buffer(memory);
    buffer.append("abc");
    buffer.write_at(5, "xyz");
    buffer.write_at(1, "B");
    CHECK(buffer.read_at(0, 50) == "aBc\0\0xyz"s);
    CHECK(buffer.read_at(9, 50).empty());
    std::uint64_t offset = buffer.size();
    buffer.append_record("record");
    CHECK(buffer.read_record(offset) == "record");
    CHECK(offset == buffer.size());
  }
}

TEST_CASE("a spill buffer holds zstd frames, which can be read again and again") {
  std::mt19937 random(1);
  std::string frame(700'000, '\0');
  for (char& byte : frame) byte = static_cast<char>(random() % 64);
  SpillBuffer buffer(0);
  const auto compressor = compress_zstd(buffer);
  for (std::string expected = frame; expected.size() < 3 * frame.size(); expected += frame) {
    compressor->write(frame);
    compressor->flush();
    CHECK(buffer.size() < expected.size());
    SpillSource source(buffer);
    std::string content(expected.size() + 1, '\0');
    content.resize(read_fully(*decompress(source), content));
    CHECK((content == expected));
    SpillBuffer copy;
    copy.append(buffer);
    CHECK((copy.read_at(0, expected.size()) == buffer.read_at(0, expected.size())));
  }
}

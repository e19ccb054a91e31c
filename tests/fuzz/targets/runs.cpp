// A map's output, which is kept between runs. A damaged file must be refused, or give the records that were
// written. The input is an offset, the bytes that overwrite the file there, a newline and then the records.

#include <fcntl.h>
#include <unistd.h>

#include "fuzz.hpp"
#include "mapreduce/shuffle/sorted_run.hpp"
#include "sys/text/text.hpp"

namespace millrace::fuzz {
namespace {

using namespace mapreduce;

// Each record gets a partition, and hence a block, of its own.
TaskResult write_run(int fd, std::span<const std::string_view> keys) {
  static ProgressReporter reporter;
  static RunWriter writer(-1, reporter);
  writer.open(fd, "map", {});
  for (std::uint32_t partition = 0; const std::string_view key : keys) {
    const std::string padded = std::string(key).append(kPadding, '\0');
    const std::string_view bytes = padded;
    writer.add(partition++, bytes.substr(0, key.size()), bytes.substr(key.size(), 0));
  }
  writer.end_run("");
  return writer.close();
}

std::string read_partition(const std::string& path, const SortedRun& run, std::uint32_t partition) {
  static BlockDecoder decoder;
  RunReader reader(sys::open_file(path, O_RDONLY), {"map", std::nullopt}, run, {partition}, decoder);
  std::string records;
  for (std::string_view block; !(block = reader.next_block()).empty();) records += block;
  return records;
}

}  // namespace

void exercise(std::string_view input) {
  const std::size_t offset = take_choice(input, 256);
  const std::vector<std::string_view> lines = sys::split(input, '\n');
  if (lines.size() < 2 || lines.size() > 5) return;
  const std::string& path = as_file("");
  const sys::UniqueFd file = sys::open_file(path, O_RDWR);
  const SortedRun run = write_run(file.get(), std::span(lines).subspan(1)).runs.at(0);
  const auto partition = static_cast<std::uint32_t>(input.size() % (lines.size() - 1));
  const std::string intact = read_partition(path, run, partition);
  require(intact.ends_with(lines[1 + partition]), "a record is read back");
  require(::lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) >= 0, "a file can be damaged");
  sys::write_all(file.get(), lines[0], path);
  require(read_partition(path, run, partition) == intact, "damage is noticed, or does no harm");
}

}  // namespace millrace::fuzz

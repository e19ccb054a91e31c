// What a run leaves for the next: MapReduce's journal, ebatch's job log and a schema history.

#include "mapreduce/coordinator/journal.hpp"

#include <xxhash.h>

#include "batch/output/job_log.hpp"
#include "binlog/schema/lineage.hpp"
#include "fuzz.hpp"
#include "mapreduce/bytes.hpp"

namespace millrace::fuzz {
namespace {

// Reading stops at the first wrong checksum, and chance never makes a right one.
std::string with_checksums(std::string journal) {
  constexpr std::size_t kChecksum = 8;
  constexpr std::size_t kHeader = kChecksum + 5;
  for (std::size_t at = journal.find('\n') + 1; at + kHeader <= journal.size();) {
    char* entry = journal.data() + at;
    const std::size_t size = kHeader + mapreduce::load<std::uint32_t>(entry + kChecksum);
    if ((at += size) <= journal.size())
      mapreduce::store(entry, XXH3_64bits(entry + kChecksum, size - kChecksum));
  }
  return journal;
}

}  // namespace

void exercise(std::string_view input) {
  accepts([&] { mapreduce::read_journal(as_file(with_checksums(std::string(input)))); });
  accepts([&] { batch::History::read(as_file(input)); });
  binlog::schema::decode(input, "history");
}

}  // namespace millrace::fuzz

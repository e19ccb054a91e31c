// Events and values: whatever binlog-fetch makes of a file, row-sink's reader must take.

#include "binlog/files.hpp"
#include "binlog/schema/history.hpp"
#include "changes/reader.hpp"
#include "fuzz.hpp"
#include "streams.hpp"

namespace millrace::fuzz {
namespace {

// Each header says where its event ends, which would stop all that follows a change of size.
std::string without_offsets(std::string file) {
  constexpr std::size_t kOffsetField = 13;
  for (std::size_t at = changes::kFirstOffset; at + binlog::kHeaderSize <= file.size();) {
    const std::size_t size = binlog::event_size(std::string_view(file).substr(at));
    if (at != changes::kFirstOffset) file.replace(at + kOffsetField, 4, 4, '\0');
    at += std::max(size, binlog::kHeaderSize);
  }
  return file;
}

}  // namespace

void exercise(std::string_view input) {
  const std::string paths[] = {as_file(without_offsets(std::string(input)))};
  const binlog::Selection selection;
  binlog::schema::History catalog(binlog::schema::Policy(selection), {});
  test::Collected stream;
  changes::Writer writer(stream);
  binlog::Relay relay(selection, catalog, writer);
  accepts([&] {
    binlog::read_files(paths, {changes::Bound::Kind::earliest}, {}, relay, writer);
    relay.finish();
  });
  writer.flush();

  test::Trickle written(std::move(stream.text), SIZE_MAX);
  try {
    for (changes::Reader reader(written); const auto block = reader.next();) {
      for (const changes::Record& record : block->records) {
        if (record.op == changes::Op::commit) changes::Position::parse(record.position);
      }
    }
  } catch (const sys::Error& error) {
    require(false, fmt::format("the stream can be read ({})", error.what()));
  }
}

}  // namespace millrace::fuzz

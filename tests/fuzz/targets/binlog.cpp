// Events and values: whatever binlog-fetch makes of a file, row-sink's reader must take.

#include "binlog/events/byte_reader.hpp"
#include "binlog/input/files.hpp"
#include "binlog/schema/schema_tracker.hpp"
#include "changes/codec/reader.hpp"
#include "fuzz.hpp"
#include "source/output/stream_stage.hpp"
#include "streams.hpp"
#include "sys/io/compression.hpp"

namespace millrace::fuzz {
namespace {

constexpr std::size_t kSizeField = 9;
constexpr std::size_t kOffsetField = 13;

// The whole events at the front of a file.
std::vector<std::string_view> events_in(std::string_view file) {
  std::vector<std::string_view> events;
  accepts([&] {
    binlog::ByteReader in(file);
    in.take(mysql::kFirstOffset);
    while (!in.empty()) events.push_back(in.take(binlog::event_size(in.rest())));
  });
  return events;
}

// Each header says where its event ends, which would stop all that follows a change of size.
std::string without_offsets(std::string_view input) {
  std::string file(input);
  for (const std::string_view event : events_in(input)) {
    file.replace(static_cast<std::size_t>(event.data() - input.data()) + kOffsetField, 4, 4, '\0');
  }
  return file;
}

std::string with_right_size(std::string event) {
  std::string size;
  binlog::append_little(size, event.size(), 4);
  return event.size() < binlog::kHeaderSize ? "" : event.replace(kSizeField, 4, size);
}

}  // namespace

void exercise(std::string_view input) {
  // A compressed file may rightly reserve a window that is past the fuzzer's limit on one allocation.
  if (sys::detect_compression(input) != sys::Compression::none) return;
  const std::string paths[] = {as_file(without_offsets(input))};
  const source::Selection selection;
  binlog::schema::SchemaTracker catalog(binlog::schema::StatementFilter(selection), {});
  test::Collected stream;
  source::StreamStage writer(stream);
  binlog::LogStreamer streamer(selection, catalog, writer);
  accepts([&] {
    binlog::read_files(paths, {mysql::Bound::Kind::earliest}, {}, streamer, writer);
    streamer.finish();
  });
  writer.flush();

  test::Trickle written(std::move(stream.text), SIZE_MAX);
  try {
    for (changes::Reader reader(written); const auto block = reader.next();) {
      for (const changes::Record& record : block->records) {
        if (record.op == changes::Op::commit) mysql::Position::parse(record.position);
      }
    }
  } catch (const sys::Error& error) {
    require(false, fmt::format("the stream can be read ({})", error.what()));
  }
}

}  // namespace millrace::fuzz

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

// A blind change of length breaks the frame, so most changes stay inside one event and mend its size.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  std::string file(data, size);
  const auto events = millrace::fuzz::events_in(file);
  if (events.empty() || seed % 8 == 0) return LLVMFuzzerMutate(data, size, room);
  const std::string_view old = events[seed / 8 % events.size()];
  std::string event = std::string(old) + std::string(64, '\0');
  event.resize(LLVMFuzzerMutate(event.data(), old.size(), event.size()));
  file.replace(static_cast<std::size_t>(old.data() - file.data()), old.size(),
               millrace::fuzz::with_right_size(event));
  return file.copy(data, room);
}

#include "batch/resume/output_journal.hpp"

#include <xxhash.h>

#include <algorithm>
#include <memory>
#include <new>

#include "sys/error.hpp"

namespace millrace::batch {
namespace {

constexpr std::string_view kVersionLine = "millrace ebatch journal 1\n";
constexpr std::uint64_t kStart = kVersionLine.size() + sizeof(std::uint64_t);
constexpr std::uint64_t kReclaimInterval = 1 << 20;

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Bytes past the end read as zeros.
template <typename T>
T value_at(const sys::SpillBuffer& buffer, std::uint64_t offset) {
  T value{};
  buffer.read_at(offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

struct OutputJournal::RecordHeader {
  std::uint64_t live;  // Set to 0 on release.
  std::uint64_t checksum;
  Kind kind;
  std::uint64_t fields_size;
  std::uint64_t payload_size;
  std::uint64_t payload_hash;

  std::uint64_t record_size() const { return sizeof *this + fields_size + payload_size; }

  // The checksum covers the record's offset, so a copy of a record inside a payload is not valid.
  std::uint64_t expected_checksum(std::uint64_t id, std::string_view fields) const {
    const std::string covered =
        std::string(bytes_of(*this).substr(sizeof live + sizeof checksum)).append(fields);
    return XXH3_64bits_withSeed(covered.data(), covered.size(), id);
  }
};

OutputJournal::OutputJournal(sys::UniqueFd file, const std::string& path) : bytes_(std::move(file), path) {
  const std::string version = bytes_.read_at(0, kVersionLine.size());
  // A power loss can leave zeros where the first write should be.
  if (!kVersionLine.starts_with(version.c_str()))
    sys::fail("{} is not a journal of ours, or is of a newer format", path);
  const auto first = value_at<std::uint64_t>(bytes_, version.size());
  if (version == kVersionLine && first >= kStart && first <= bytes_.size()) first_ = end_ = first;
  while (end_ != 0 && end_ < bytes_.size()) {
    const RecordHeader header = header_at(end_);
    if (std::max(header.fields_size, header.payload_size) > bytes_.size() ||
        header.record_size() > bytes_.size() - end_)
      break;
    if (header.checksum != header.expected_checksum(end_, record(end_).fields)) break;
    live_ += header.live != 0 ? 1 : 0;
    end_ += header.record_size();
  }
}

OutputJournal::RecordHeader OutputJournal::header_at(std::uint64_t id) const {
  return value_at<RecordHeader>(bytes_, id);
}

void OutputJournal::write_preamble() {
  bytes_.write_at(0, std::string(kVersionLine).append(bytes_of(first_)));
}

std::uint64_t OutputJournal::append(Kind kind, std::string_view fields, const Payload& payload) {
  // Drop what follows a damaged record, or later appends could make it readable again.
  if (bytes_.size() > end_) bytes_.truncate(end_);
  if (end_ == 0) {
    first_ = kStart;
    write_preamble();
    end_ = kStart;
  }
  RecordHeader header{1, 0, kind, fields.size(), 0, 0};
  header.payload_hash = hash([&](const sys::SpillBuffer::Reader& add_to_hash) {
    payload([&](std::string_view block) {
      add_to_hash(block);
      bytes_.write_at(end_ + header.record_size(), block);
      header.payload_size += block.size();
    });
  });
  header.checksum = header.expected_checksum(end_, fields);
  bytes_.write_at(end_, std::string(bytes_of(header)).append(fields));
  ++live_;
  return std::exchange(end_, end_ + header.record_size());
}

void OutputJournal::release(std::uint64_t id) {
  bytes_.write_at(id, bytes_of(std::uint64_t{0}));
  --live_;
  drop_payload(id);
  if (end_ - reclaimed_at_ > kReclaimInterval) reclaim();
}

void OutputJournal::drop_payload(std::uint64_t id) {
  const RecordHeader header = header_at(id);
  bytes_.discard(id + sizeof header + header.fields_size, header.payload_size);
}

// Frees the disk space of the released records that come before all live ones.
void OutputJournal::reclaim() {
  if (empty()) {
    bytes_.truncate(0);
    first_ = end_ = 0;
  } else {
    for (RecordHeader header = header_at(first_); header.live == 0; header = header_at(first_))
      first_ += header.record_size();
    write_preamble();
    bytes_.discard(kStart, first_ - kStart);
  }
  reclaimed_at_ = end_;
}

std::vector<OutputJournal::Record> OutputJournal::live_records() const {
  std::vector<Record> records;
  for (std::uint64_t id = first_; records.size() < live_;) {
    const RecordHeader header = header_at(id);
    if (header.live != 0) records.push_back(record(id));
    id += header.record_size();
  }
  return records;
}

OutputJournal::Record OutputJournal::record(std::uint64_t id) const {
  const RecordHeader header = header_at(id);
  return {id, header.kind, bytes_.read_at(id + sizeof header, header.fields_size), header.payload_size,
          header.payload_hash};
}

void OutputJournal::read(const Record& record, std::uint64_t offset, std::uint64_t size,
                         const sys::SpillBuffer::Reader& reader) const {
  bytes_.read(record.id + sizeof(RecordHeader) + record.fields.size() + offset, size, reader);
}

bool OutputJournal::has_payload(const Record& record) const {
  return record.payload_hash ==
         hash([&](const sys::SpillBuffer::Reader& reader) { read(record, 0, record.payload_size, reader); });
}

std::uint64_t OutputJournal::hash(const Payload& payload) {
  const std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state(XXH3_createState(),
                                                                              XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  payload([&](std::string_view block) { XXH3_64bits_update(state.get(), block.data(), block.size()); });
  return XXH3_64bits_digest(state.get());
}

}  // namespace millrace::batch

#include "binlog/stream/event_spool.hpp"

#include <cstring>

#include "binlog/events/row_decoder.hpp"
#include "binlog/input/peek_buffer.hpp"
#include "sys/io/compression.hpp"

namespace millrace::binlog {
namespace {

// An event is stored as the bytes of its struct and then its body. Only the size of the stored view is used.
Event stored_event(std::string_view bytes) {
  Event event;
  std::memcpy(&event, ByteReader(bytes).take(sizeof event).data(), sizeof event);
  return event;
}

}  // namespace

void EventSpool::add(const Event& event) {
  ++count_;
  held_.append(reinterpret_cast<const char*>(&event), sizeof event);
  if (held_.size() + event.body.size() > memory_limit_) return spill(event.body);
  held_.append(event.body);
}

void EventSpool::roll_back_to(std::uint64_t count) {
  while (!undone_.empty() && undone_.back().first >= count) undone_.pop_back();
  undone_.emplace_back(count, count_);
}

void EventSpool::release_memory() {
  constexpr std::size_t kWorthAFile = 256 << 10;
  if (held_.size() > kWorthAFile) spill();
  held_.shrink_to_fit();
}

void EventSpool::spill(std::string_view more) {
  const auto frame = sys::compress_zstd(file_);
  frame->write(held_);
  frame->write(more);
  frame->flush();
  held_.clear();
}

void EventSpool::replay(const std::function<void(const Event&)>& on_event) {
  std::uint64_t index = 0;
  auto undone = undone_.begin();
  const auto visit = [&](const Event& event) {
    while (undone != undone_.end() && undone->second <= index) ++undone;
    if (undone == undone_.end() || index < undone->first || !is_rows_event(event.type)) on_event(event);
    ++index;
  };
  if (!file_.empty()) {
    sys::SpillSource file(file_);
    const auto content = sys::decompress(file);
    for (PeekBuffer in(*content); !in.peek(1).empty();) {
      Event event = stored_event(in.peek(sizeof(Event)));
      in.skip(sizeof event);
      event.body = ByteReader(in.peek(event.body.size())).take(event.body.size());
      visit(event);
      in.skip(event.body.size());
    }
  }
  for (ByteReader in(held_); !in.empty();) {
    Event event = stored_event(in.take(sizeof(Event)));
    event.body = in.take(event.body.size());
    visit(event);
  }
}

void EventSpool::clear() {
  held_.clear();
  file_.clear();
  count_ = 0;
  undone_.clear();
}

}  // namespace millrace::binlog

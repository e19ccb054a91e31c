#include "batch/output/printer.hpp"

#include <set>

#include "batch/output/recovery.hpp"
#include "launch/message.hpp"

namespace millrace::batch {

// In place of a record's id, for a turn that has nothing to write.
constexpr std::uint64_t kSkipped = UINT64_MAX;

// After a failed write nothing more is written, or a job could be logged whose output has a gap before it.
template <typename Action>
void Printer::write_exclusively(Action action) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(broken_, true)) return;
  action();
  broken_ = false;
}

Spool::Reader Printer::writer(std::uint64_t turn, Stream stream) {
  return [this, turn, stream](std::string_view bytes) {
    if (stream == Stream::err || outputs_.destination().is_terminal()) {
      cli::ProgressLine::erase();
      in_line_on_terminal_ = !bytes.ends_with('\n');
    }
    outputs_.write(turn, stream, bytes);
  };
}

void Printer::print(std::uint64_t turn, Stream stream, const Spool& bytes) {
  write_exclusively([&] { bytes.read(writer(turn, stream)); });
}

void Printer::retract(std::uint64_t turn) {
  write_exclusively([&] { outputs_.abandon(turn); });
}

void Printer::deliver(std::uint64_t turn, const Delivery& delivery) {
  const Spool& out = delivery.streams[0];
  const Spool& err = delivery.streams[1];
  write_exclusively([&] {
    if (!may_print(turn)) {
      const Held held{delivery.log_line, out.size()};
      const auto both = [&](const Spool::Reader& reader) {
        out.read(reader);
        err.read(reader);
      };
      return postpone(turn, outputs_.journal().append(Journal::Kind::held, launch::encode(held), both));
    }
    outputs_.announce(turn, out.size(), err.size(), delivery.log_line);
    if (!out.empty()) out.read(writer(turn, Stream::out));
    if (!err.empty()) err.read(writer(turn, Stream::err));
    outputs_.finish(turn, delivery.log_line);
    advance_past(turn);
  });
}

void Printer::deliver_held(std::uint64_t turn, std::uint64_t record) {
  write_exclusively([&] {
    if (!may_print(turn)) return postpone(turn, record);
    write_held(turn, record);
    advance_past(turn);
  });
}

void Printer::skip(std::uint64_t turn) { deliver_held(turn, kSkipped); }

void Printer::write_held(std::uint64_t turn, std::uint64_t id) {
  if (id == kSkipped) return;
  Journal& journal = outputs_.journal();
  const Journal::Record record = journal.record(id);
  const auto [log_line, out] = launch::decode<Held>(record.fields);
  const std::uint64_t err = record.payload_size - out;
  outputs_.announce(turn, out, err, log_line);
  journal.read(record, 0, out, writer(turn, Stream::out));
  journal.read(record, out, err, writer(turn, Stream::err));
  outputs_.finish(turn, log_line, id);
}

void Printer::postpone(std::uint64_t turn, std::uint64_t record) {
  if (waiting_++ == 0) first_turn_ = turn_;
  records_.write_at((turn - first_turn_) * sizeof record,
                    {reinterpret_cast<const char*>(&record), sizeof record});
}

std::uint64_t Printer::postponed(std::uint64_t turn) const {
  std::uint64_t record = 0;
  records_.read_at((turn - first_turn_) * sizeof record, sizeof record)
      .copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

void Printer::print_provisionally() {
  write_exclusively([&] {
    std::set<std::uint64_t> held;
    for (const Journal::Record& record : outputs_.journal().live_records()) {
      if (record.kind == Journal::Kind::held) held.insert(record.id);
    }
    if (held.empty()) return;
    outputs_.begin_provisional();
    for (; waiting_ > 0; ++turn_) {
      if (const std::uint64_t record = postponed(turn_)) {
        write_held(turn_, record);
        held.erase(record);
        --waiting_;
      }
    }
    // These are an earlier run's, whose place in the list this one has not reached.
    for (const std::uint64_t record : held) write_held(turn_++, record);
  });
}

void Printer::advance_past(std::uint64_t turn) {
  for (++turn; waiting_ > 0; ++turn) {
    const std::uint64_t record = postponed(turn);
    if (record == 0) break;
    write_held(turn, record);
    if (--waiting_ == 0) records_.clear();
  }
  turn_ = turn;
}

void Printer::show_progress(const std::string& text) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && !in_line_on_terminal_) progress_.show(text);
}

}  // namespace millrace::batch

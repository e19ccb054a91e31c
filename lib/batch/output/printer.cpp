#include "batch/output/printer.hpp"

#include <unistd.h>

#include "sys/error.hpp"

namespace millrace::batch {

// After a failed write nothing more is written, or a job could be logged whose output has a gap before it.
template <typename Action>
void Printer::write_exclusively(Action action) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(broken_, true)) return;
  action();
  broken_ = false;
}

void Printer::print(Stream stream, const Spool& bytes) {
  write_exclusively([&] { bytes.read([&](std::string_view block) { write(stream, block); }); });
}

void Printer::deliver(std::uint64_t turn, const Delivery& delivery) {
  write_exclusively([&] {
    if (!may_print(turn)) return postpone(turn, delivery);
    delivery.streams[0].read([this](std::string_view block) { write(Stream::out, block); });
    delivery.streams[1].read([this](std::string_view block) { write(Stream::err, block); });
    if (log_ != nullptr) log_->append(delivery.log_line);
    std::uint64_t next = turn + 1;
    while (postponed_ > 0 && write_postponed(next)) ++next;
    turn_ = next;
  });
}

void Printer::write(Stream stream, std::string_view bytes) {
  static const bool stdout_is_terminal = ::isatty(STDOUT_FILENO) == 1;
  if (stream == Stream::err || stdout_is_terminal) {
    cli::ProgressLine::erase();
    in_line_on_terminal_ = !bytes.ends_with('\n');
  }
  if (stream == Stream::out) return sys::write_all(STDOUT_FILENO, bytes, "standard output");
  try {
    sys::write_all(STDERR_FILENO, bytes, "standard error");
  } catch (const sys::SystemError& error) {
    if (error.code() == EPIPE) throw sys::ClosedOutput();
    throw;
  }
}

void Printer::postpone(std::uint64_t turn, const Delivery& delivery) {
  if (postponed_++ == 0) first_place_ = turn_;
  const auto& [out, err] = delivery.streams;
  const Place place{1, backlog_.size(), {out.size(), err.size(), delivery.log_line.size()}};
  backlog_.append(out);
  backlog_.append(err);
  backlog_.append(delivery.log_line);
  places_.write_at((turn - first_place_) * sizeof place,
                   {reinterpret_cast<const char*>(&place), sizeof place});
}

bool Printer::write_postponed(std::uint64_t turn) {
  Place place{};
  places_.read_at((turn - first_place_) * sizeof place, sizeof place)
      .copy(reinterpret_cast<char*>(&place), sizeof place);
  if (place.arrived == 0) return false;
  const auto [out, err, log] = place.sizes;
  backlog_.read(place.offset, out, [this](std::string_view block) { write(Stream::out, block); });
  backlog_.read(place.offset + out, err, [this](std::string_view block) { write(Stream::err, block); });
  if (log_ != nullptr) log_->append(backlog_.read_at(place.offset + out + err, log));
  backlog_.discard(place.offset, out + err + log);
  if (--postponed_ == 0) {
    backlog_.clear();
    places_.clear();
  }
  return true;
}

void Printer::show_progress(const std::string& text) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && !in_line_on_terminal_) progress_.show(text);
}

}  // namespace millrace::batch

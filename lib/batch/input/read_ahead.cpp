#include "batch/input/read_ahead.hpp"

#include "launch/message.hpp"

namespace millrace::batch {

ReadAhead::ReadAhead(JobList& list, WaitableFlag& stop)
    : list_(list), stop_(stop), reader_([this] { read_all(); }) {}

ReadAhead::~ReadAhead() {
  {
    const std::lock_guard lock(mutex_);
    stop_.raise();
  }
  changed_.notify_all();
  reader_.join();
}

void ReadAhead::read_all() {
  std::exception_ptr error;
  try {
    std::uint64_t count = 0;
    while (const std::optional<Job> job = list_.next()) {
      std::unique_lock lock(mutex_);
      // The spool is emptied only when all of it has been taken, so this also bounds the file.
      changed_.wait(lock, [this] { return waiting_.size() < longest_lead_ || stop_.raised(); });
      if (stop_.raised()) throw Stopped{};
      waiting_.append_record(launch::encode(*job));
      ++count;
      changed_.notify_all();
    }
    total_ = count;
  } catch (...) {
    error = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  error_ = error;
  ended_ = true;
  changed_.notify_all();
}

std::optional<Job> ReadAhead::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !waiting_.empty() || ended_; });
  if (waiting_.empty()) {
    if (error_) std::rethrow_exception(error_);
    return std::nullopt;
  }
  Job job = launch::decode<Job>(waiting_.read_record(offset_));
  if (offset_ == waiting_.size()) {
    waiting_.clear();
    offset_ = 0;
    changed_.notify_all();
  }
  return job;
}

std::uint64_t ReadAhead::await_total() {
  std::unique_lock lock(mutex_);
  longest_lead_ = UINT64_MAX;
  changed_.notify_all();
  changed_.wait(lock, [this] { return ended_; });
  if (error_) std::rethrow_exception(error_);
  return total_;
}

}  // namespace millrace::batch

#include "mapreduce/coordinator/result_printer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>

#include "mapreduce/bytes.hpp"
#include "mapreduce/checksum.hpp"
#include "mapreduce/coordinator/interrupts.hpp"
#include "sys/error.hpp"
#include "sys/io/directory.hpp"
#include "sys/io/fd.hpp"

namespace millrace::mapreduce {

struct ResultPrinter::Queue {
  struct File {
    std::string path;
    std::uint64_t checksum;
  };

  void print_all() {
    std::unique_lock lock(mutex);
    for (;; changed.notify_all()) {
      changed.wait(lock, [&] { return closed || (!files.empty() && !failure); });
      if (closed) return;
      const File file = files.front();
      lock.unlock();
      std::exception_ptr outcome;
      try {
        print(file);
      } catch (...) {
        outcome = std::current_exception();
      }
      lock.lock();
      failure = outcome;
      files.pop_front();
    }
  }

  void print(const File& from) const {
    const sys::UniqueFd file = sys::open_file(from.path, O_RDONLY);
    Checksum checksum;
    while (const std::size_t got = sys::read_some(file.get(), {block.data(), block.size()}, from.path)) {
      checksum.add({block.data(), got});
      sys::write_all(STDOUT_FILENO, {block.data(), got}, "standard output");
    }
    if (checksum.value() != from.checksum) sys::fail("{} fails its checksum: run the job again", from.path);
    if (removes) sys::remove_file(from.path);
  }

  bool removes = false;
  PageBuffer block{256 << 10};
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<File> files;
  std::exception_ptr failure;
  bool closed = false;
};

ResultPrinter::ResultPrinter(bool removes) : queue_(std::make_shared<Queue>()) {
  queue_->removes = removes;
  sys::enlarge_pipe(STDOUT_FILENO);
  thread_ = std::thread([queue = queue_] { queue->print_all(); });
}

ResultPrinter::~ResultPrinter() {
  std::unique_lock lock(queue_->mutex);
  queue_->closed = true;
  const bool busy = !queue_->files.empty() && !queue_->failure;
  lock.unlock();
  queue_->changed.notify_all();
  busy ? thread_.detach() : thread_.join();
}

void ResultPrinter::add(std::string path, std::uint64_t checksum) {
  const std::lock_guard lock(queue_->mutex);
  queue_->files.push_back({std::move(path), checksum});
  queue_->changed.notify_all();
}

void ResultPrinter::check() const {
  const std::lock_guard lock(queue_->mutex);
  if (queue_->failure) std::rethrow_exception(queue_->failure);
}

void ResultPrinter::finish() {
  std::unique_lock lock(queue_->mutex);
  const auto is_over = [&] { return queue_->files.empty() || queue_->failure; };
  while (!queue_->changed.wait_for(lock, std::chrono::milliseconds(100), is_over)) interrupts().advance();
  lock.unlock();
  check();
}

}  // namespace millrace::mapreduce

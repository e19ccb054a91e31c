#include "batch/executor.hpp"

#include <mutex>
#include <system_error>
#include <thread>

namespace millrace::batch {

class Executor::ThreadPool {
 public:
  ThreadPool(unsigned most, const Step& step) : most_(most), step_(step) {}

  void run() {
    serve(0);
    // Slot 0 has seen the end of the list under the lock, so no more threads are started.
    for (std::thread& thread : started_) thread.join();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void serve(unsigned slot) {
    std::unique_lock lock(list_, std::defer_lock);
    const Release release = [&] {
      if (--idle_ == 0 && started_.size() + 1 < most_) start_thread();
      lock.unlock();
    };
    for (lock.lock(); !over_; lock.lock()) {
      try {
        if (!step_(slot, release)) over_ = true;
      } catch (...) {
        over_ = true;
        if (!failed_.exchange(true)) error_ = std::current_exception();
      }
      if (lock.owns_lock()) return;
      ++idle_;
    }
  }

  void start_thread() try {
    started_.emplace_back(&ThreadPool::serve, this, static_cast<unsigned>(started_.size() + 1));
    ++idle_;
  } catch (const std::system_error&) {
    // The system cannot start a thread now. The existing threads will finish the list.
  }

  const unsigned most_;
  const Step& step_;
  std::mutex list_;
  std::vector<std::thread> started_;  // Guarded by `list_`.
  std::atomic<unsigned> idle_ = 1;
  std::atomic<bool> over_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

void Executor::run(const Step& step) const { ThreadPool(threads_, step).run(); }

}  // namespace millrace::batch

#include "batch/executor.hpp"

#include <mutex>
#include <system_error>
#include <thread>

namespace millrace::batch {

class Executor::Crew {
 public:
  Crew(unsigned most, const Turn& turn) : most_(most), turn_(turn) {}

  void run() {
    serve(0);
    // Slot 0 has seen the end under the lock, so nobody is hired any more.
    for (std::thread& thread : hired_) thread.join();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void serve(unsigned slot) {
    std::unique_lock lock(list_, std::defer_lock);
    const Release release = [&] {
      if (--idle_ == 0 && hired_.size() + 1 < most_) hire();
      lock.unlock();
    };
    for (lock.lock(); !over_; lock.lock()) {
      try {
        if (!turn_(slot, release)) over_ = true;
      } catch (...) {
        over_ = true;
        if (!failed_.exchange(true)) error_ = std::current_exception();
      }
      if (lock.owns_lock()) return;
      ++idle_;
    }
  }

  void hire() try {
    hired_.emplace_back(&Crew::serve, this, static_cast<unsigned>(hired_.size() + 1));
    ++idle_;
  } catch (const std::system_error&) {
    // The system has no thread to spare now, and those that there are will get through the list.
  }

  const unsigned most_;
  const Turn& turn_;
  std::mutex list_;
  std::vector<std::thread> hired_;  // Guarded by `list_`.
  std::atomic<unsigned> idle_ = 1;
  std::atomic<bool> over_ = false;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

void Executor::run(const Turn& turn) const { Crew(threads_, turn).run(); }

}  // namespace millrace::batch

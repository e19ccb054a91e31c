#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <future>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

// Runs a function over a list on several threads. It needs nothing else of Millrace.
//
//   const Executor executor(8);
//   const auto sizes = executor.map(paths, measure, OnError::collect);
//   for (const auto& item : sizes.items) {
//     if (item.result) use(item.input, *item.result);
//   }
namespace millrace::batch {

// Says whether Executor::map() goes on after the user's function throws.
enum class OnError {
  stop,     // Start nothing after the first exception. Calls that have begun run to their end.
  collect,  // Run every call, and keep each exception.
};

// The outcome of Executor::map() for every input.
template <typename Input, typename Result>
struct Results {
  // One input, with the value that the function returned for it or the exception that the function threw. An
  // input that never ran has neither.
  struct Item {
    Input input;
    std::optional<Result> result{};
    std::exception_ptr error{};
  };

  std::vector<Item> items;           // By index in the list.
  std::exception_ptr first_error{};  // First in time.

  void rethrow() const {
    if (first_error) std::rethrow_exception(first_error);
  }
};

// Calls a function for each item of a list in parallel, on up to a fixed number of threads.
class Executor {
 public:
  // 0 counts as 1. The calling thread is the first, and another is started only when all the earlier ones are
  // busy.
  explicit Executor(unsigned threads) : threads_(threads) {}

  // For a list of unknown length. `next(slot)` returns an optional item and is called by one thread at a
  // time, until it returns nothing. The same thread then calls `work(slot, item)`. Slots number the threads
  // from 0. An exception from either acts as under OnError::stop, and is rethrown once all are idle.
  template <typename Next, typename Work>
  void drain(Next next, Work work) const {
    run([&](unsigned slot, const Release& release) {
      auto item = next(slot);
      if (!item) return false;
      release();
      work(slot, std::move(*item));
      return true;
    });
  }

  // Calls `function(input)` for each input. One that returns void gives std::monostate.
  template <typename Input, typename Function>
  auto map(std::vector<Input> inputs, Function function, OnError on_error = OnError::stop) const {
    const auto call = [&function](const Input& input) {
      if constexpr (std::is_void_v<std::invoke_result_t<Function&, const Input&>>) {
        return std::invoke(function, input), std::monostate{};
      } else {
        return std::invoke(function, input);
      }
    };
    Results<Input, std::invoke_result_t<decltype(call), const Input&>> results;
    results.items.reserve(inputs.size());
    for (auto&& input : inputs) results.items.push_back({std::move(input)});

    std::size_t taken = 0;
    std::atomic<bool> failed = false;
    const auto next = [&](unsigned) {
      const bool over = taken == results.items.size() || (failed && on_error == OnError::stop);
      return over ? std::nullopt : std::optional(taken++);
    };
    drain(next, [&](unsigned, std::size_t index) {
      auto& item = results.items[index];
      try {
        item.result.emplace(call(item.input));
      } catch (...) {
        item.error = std::current_exception();
        if (!failed.exchange(true)) results.first_error = item.error;
      }
    });
    return results;
  }

  // The same without blocking. The future may outlive this object, and its destructor waits for the work.
  template <typename Input, typename Function>
  auto map_async(std::vector<Input> inputs, Function function, OnError on_error = OnError::stop) const {
    return std::async(std::launch::async,
                      [*this, inputs = std::move(inputs), function = std::move(function),
                       on_error]() mutable { return map(std::move(inputs), std::move(function), on_error); });
  }

 private:
  // A step is called with the list locked. It returns false at the end of the list, or else calls `release`
  // and does one item's work.
  using Release = std::function<void()>;
  using Step = std::function<bool(unsigned slot, const Release& release)>;

  class ThreadPool;
  void run(const Step& step) const;

  unsigned threads_;
};

}  // namespace millrace::batch

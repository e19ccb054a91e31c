#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

#include "changes/codec/reader.hpp"
#include "fake_target.hpp"
#include "sink/apply/applier.hpp"
#include "streams.hpp"

// What the tests of the Applier share: a way to write streams, and a way to run them without threads or
// waiting.
namespace millrace::test {

// A clock that moves only when somebody sleeps.
class FakeClock final : public sink::Clock {
 public:
  sys::Time now() const override { return now_; }
  void sleep(sys::Duration duration) override { now_ += duration; }

 private:
  sys::Time now_{std::chrono::hours(1)};
};

// Parses a text on the caller's thread, `step` bytes at a time. Whenever `is_late` says so, nothing arrives.
class TextInput final : public sink::BlockInput {
 public:
  TextInput(std::string text, std::size_t step, std::function<bool()> is_late, FakeClock& clock)
      : bytes_(std::move(text), step), is_late_(std::move(is_late)), clock_(clock) {}

  std::shared_ptr<const changes::RecordBlock> take(sys::Duration timeout) override {
    if (is_late_()) {
      clock_.sleep(timeout);
      return nullptr;
    }
    auto block = reader_.next();
    is_exhausted_ = block == nullptr;
    return block;
  }

  bool is_exhausted() const override { return is_exhausted_; }
  bool is_finite() const override { return false; }

 private:
  Trickle bytes_;
  changes::Reader reader_{bytes_};
  std::function<bool()> is_late_;
  FakeClock& clock_;
  bool is_exhausted_ = false;
};

// The records of a stream with one table, whose only column numbers the rows.
namespace stream {

inline const std::string kEnd = "{\"op\":\"end\"}\n";
inline const std::string kBounded = R"(,"until":true)";

inline std::string start(const std::string& position, const std::string& fields = kBounded) {
  return fmt::format(R"({{"op":"start","format":1,"from":"{}"{}}}
{{"op":"table","db":"d","table":"t","columns":[{{"name":"id","type":"int"}}],"key":["id"]}}
)",
                     position, fields);
}

inline std::string snapshot(const std::string& position) {
  return start("snapshot", fmt::format(R"(,"snapshot":"{}"{})", position, kBounded));
}

inline std::string rows(int first, int last, std::string_view op = "insert") {
  std::string lines;
  for (int id = first; id <= last; ++id)
    lines += fmt::format(R"({{"op":"{}","db":"d","table":"t","after":{{"id":{}}}}})", op, id) + '\n';
  return lines;
}

inline std::string sql(int id) { return fmt::format("CREATE DATABASE d{}", id); }
inline std::string statement(int id) {
  return fmt::format(R"({{"op":"ddl","db":"d","sql":"{}"}})", sql(id)) + '\n';
}

inline std::string commit(const std::string& position) {
  return fmt::format(R"({{"op":"commit","position":"{}","time":"2026-05-04T10:00:00Z"}})", position) + '\n';
}

}  // namespace stream

// One task on a FakeTarget. Each call of apply() is one run of row-sink.
struct Task {
  FakeTarget target;
  FakeClock clock;
  sink::ApplierOptions options;
  std::size_t step = 1 << 20;
  std::function<bool()> is_late = [] { return false; };
  std::vector<std::string> warnings;
  sink::Monitor* monitor = nullptr;  // Set during a run.

  sink::ApplyStatus apply(std::string text) {
    options.warn = [this](std::string_view message) { warnings.emplace_back(message); };
    TextInput input(std::move(text), step, is_late, clock);
    sink::Monitor current;
    monitor = &current;
    sink::Applier(input, target, current, clock, options).apply();
    monitor = nullptr;
    return current.status();
  }

  std::string position() { return target.peek().position; }
  std::string applied() const { return fmt::format("{}", fmt::join(target.applied, " ")); }

  // Makes the next call of this name throw a Transient.
  void fail_once(std::string name) {
    target.on_call = [name = std::move(name), is_due = true](std::string_view call) mutable {
      if (call == name && std::exchange(is_due, false)) throw sink::Transient("lost");
    };
  }
};

// Stands for a kill. It is no sys::Error, so nothing catches it.
struct Crash : std::exception {};

}  // namespace millrace::test

#include "sys/io/event_loop.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <uv.h>

#include <algorithm>
#include <exception>

#include "sys/error.hpp"

namespace millrace::sys {
namespace {

void check(int status, const char* action) {
  if (status < 0) throw SystemError(-status, action);
}

}  // namespace

struct EventLoop::State {
  uv_loop_t loop{};
  bool stopping = false;
  std::exception_ptr failure;
};

struct EventLoop::Registration {
  uv_any_handle uv{};
  Callback callback;

  // An exception must not unwind through libuv.
  template <typename Handle>
  static void fire(Handle* handle) {
    State& state = *static_cast<State*>(handle->loop->data);
    if (state.stopping) return;
    try {
      static_cast<Registration*>(handle->data)->callback();
    } catch (...) {
      state.failure = std::current_exception();
      state.stopping = true;
      uv_stop(&state.loop);
    }
  }
};

// libuv releases a handle in the loop's next iteration, so a running callback is never freed.
void EventLoop::Cancel::operator()(Registration* registration) const {
  uv_close(&registration->uv.handle,
           [](uv_handle_t* handle) { delete static_cast<Registration*>(handle->data); });
}

EventLoop::EventLoop() : state_(std::make_unique<State>()) {
  check(uv_loop_init(&state_->loop), "create an event loop");
  state_->loop.data = state_.get();
}

EventLoop::~EventLoop() {
  uv_run(&state_->loop, UV_RUN_NOWAIT);
  uv_loop_close(&state_->loop);
}

EventLoop::Watch EventLoop::poll(int fd, int events, Callback callback) {
  auto fresh = std::make_unique<Registration>(Registration{.callback = std::move(callback)});
  check(uv_poll_init(&state_->loop, &fresh->uv.poll, fd), "watch a descriptor");
  Watch watch(fresh.release());
  watch->uv.handle.data = watch.get();
  check(uv_poll_start(&watch->uv.poll, events, [](uv_poll_t* poll, int, int) { Registration::fire(poll); }),
        "watch a descriptor");
  return watch;
}

EventLoop::Watch EventLoop::when_readable(int fd, Callback callback) {
  return poll(fd, UV_READABLE, std::move(callback));
}

EventLoop::Watch EventLoop::when_writable(int fd, Callback callback) {
  return poll(fd, UV_WRITABLE, std::move(callback));
}

EventLoop::Watch EventLoop::every(Duration period, Callback callback) {
  auto fresh = std::make_unique<Registration>(Registration{.callback = std::move(callback)});
  check(uv_timer_init(&state_->loop, &fresh->uv.timer), "create a timer");
  Watch watch(fresh.release());
  watch->uv.handle.data = watch.get();
  const auto millis = static_cast<std::uint64_t>(
      std::max<std::int64_t>(1, std::chrono::ceil<std::chrono::milliseconds>(period).count()));
  check(uv_timer_start(&watch->uv.timer, Registration::fire<uv_timer_t>, millis, millis), "start a timer");
  return watch;
}

void EventLoop::run() {
  uv_run(&state_->loop, UV_RUN_DEFAULT);
  state_->stopping = false;
  if (state_->failure) std::rethrow_exception(std::exchange(state_->failure, nullptr));
}

void EventLoop::stop() {
  state_->stopping = true;
  uv_stop(&state_->loop);
}

Connection::Connection(EventLoop& loop, UniqueFd incoming, UniqueFd outgoing, Receiver receiver)
    : loop_(loop),
      incoming_(std::move(incoming)),
      outgoing_(std::move(outgoing)),
      receiver_(std::move(receiver)),
      reading_(loop.when_readable(incoming_.get(), [this] { receive(); })) {
  if (::fcntl(outgoing_.get(), F_SETFL, O_NONBLOCK) != 0) fail_errno("make a descriptor non-blocking");
}

// Reads to the end, because libuv reports an error on a descriptor only once, though bytes may remain.
void Connection::receive() {
  std::string bytes;
  bool ended = false;
  for (char block[1 << 16]; !ended;) {
    const ssize_t got = ::read(incoming_.get(), block, sizeof block);
    if (got > 0) bytes.append(block, static_cast<std::size_t>(got));
    if (got < 0 && errno == EAGAIN) break;
    ended = got == 0 || (got < 0 && errno != EINTR);
    if (bytes.size() > 16 * sizeof block) break;
  }
  if (ended) reading_.reset();
  // The receiver may destroy this object, so an end that follows data is reported in the next iteration.
  if (ended && !bytes.empty()) reading_ = loop_.every(Duration::zero(), [this] { receive(); });
  if (ended || !bytes.empty()) Receiver{receiver_}(bytes);
}

void Connection::send(std::string_view bytes) {
  backlog_ += bytes;
  if (!writing_) send_backlog();
}

void Connection::send_backlog() {
  while (sent_ < backlog_.size()) {
    const ssize_t written = ::write(outgoing_.get(), backlog_.data() + sent_, backlog_.size() - sent_);
    if (written >= 0) {
      sent_ += static_cast<std::size_t>(written);
    } else if (errno == EAGAIN) {
      if (!writing_) writing_ = loop_.when_writable(outgoing_.get(), [this] { send_backlog(); });
      return;
    } else if (errno != EINTR) {
      break;
    }
  }
  backlog_.clear();
  sent_ = 0;
  writing_.reset();
}

}  // namespace millrace::sys

#include "batch/run/local.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "govern/client/governor.hpp"
#include "sys/error.hpp"

namespace millrace::batch {
namespace {

using namespace std::chrono_literals;

// How long a job's background processes may keep its output open after the job itself has ended.
constexpr sys::Duration kLinger = 3s;
constexpr sys::Duration kIdleInterval = 500ms;

bool has_terminal() {
  static const bool found = static_cast<bool>(sys::UniqueFd(::open("/dev/tty", O_RDONLY | O_CLOEXEC)));
  return found;
}

// Runs one command: feeds its stdin, reads its output, and enforces its timeout, until the output ends.
class Execution {
 public:
  Execution(JobControl::Slot& slot, const Task& task, OutputListener& listener, int abort_fd)
      : slot_(slot), task_(task), listener_(listener), abort_fd_(abort_fd), unsent_(task.input) {}

  // Returns nothing if the run is aborted.
  std::optional<sys::Termination> run(sys::Command command, SupervisorDuties duties) {
    if (duties.abort) slot_.supervisor().end_when_readable(abort_fd_, kGrace);
    start(command, duties.timeout ? task_.timeout : std::nullopt);
    while (!ended_ || outputs_[0].read_end || outputs_[1].read_end) {
      if (!await_events()) {
        slot_.end_tree();
        return std::nullopt;
      }
      if (outputs_[0].read_end || outputs_[1].read_end || !ended_) check_clocks();
    }
    return ended_;
  }

 private:
  void start(sys::Command& command, std::optional<sys::Duration> timeout) {
    command.output = outputs_[0].write_end.get();
    command.errors = outputs_[1].write_end.get();
    command.environment.insert(command.environment.end(), task_.environment.begin(), task_.environment.end());
    command.environment.push_back(fmt::format("PARALLEL_SEQ={}", task_.seq));
    command.environment.push_back(fmt::format("PARALLEL_JOBSLOT={}", task_.slot));
    sys::Pipe input;
    if (!unsent_.empty()) {
      input = sys::make_pipe();
      command.input = input.read_end.get();
      input_ = std::move(input.write_end);
      if (::fcntl(input_.get(), F_SETFL, O_NONBLOCK) != 0) sys::fail_errno("set up a job's input");
    }
    slot_.start(command, timeout);
  }

  bool await_events() {
    pollfd watched[] = {{outputs_[0].read_end.get(), POLLIN, 0},
                        {outputs_[1].read_end.get(), POLLIN, 0},
                        {input_.get(), POLLOUT, 0},
                        {ended_ ? -1 : slot_.supervisor().fd(), POLLIN, 0},
                        {abort_fd_, POLLIN, 0}};
    const sys::Duration patience = std::clamp(deadline() - slot_.now(), sys::Duration::zero(), kIdleInterval);
    const auto millis = std::chrono::ceil<std::chrono::milliseconds>(patience).count();
    const int ready = ::poll(watched, std::size(watched), static_cast<int>(millis));
    if (ready < 0 && errno != EINTR) sys::fail_errno("wait for a job");
    if (ready == 0) listener_.idle();
    if (watched[4].revents != 0 && watched[3].revents == 0 && !is_hung_up(watched)) return false;
    if (watched[3].revents != 0 && !handle_event()) return false;
    if (watched[0].revents != 0) read(Stream::out, watched[0].revents);
    if (watched[1].revents != 0) read(Stream::err, watched[1].revents);
    if (watched[2].revents != 0) feed();
    return true;
  }

  // Whether the job's pipes have closed. If so, the rest of its output is read even though the run is
  // aborted.
  bool is_hung_up(const pollfd* watched) const {
    const auto closed = [](const pollfd& output) { return output.fd < 0 || (output.revents & POLLHUP) != 0; };
    return ended_ && closed(watched[0]) && closed(watched[1]);
  }

  std::size_t read(Stream stream, short events) {
    sys::UniqueFd& pipe = outputs_[static_cast<std::size_t>(stream)].read_end;
    char block[1 << 16];
    const std::size_t size =
        pipe && (events & POLLIN) != 0 ? sys::read_some(pipe.get(), block, "a job's output") : 0;
    if (size == 0) pipe.reset();
    if (size > 0) listener_.write(stream, {block, size});
    return size;
  }

  // A job need not read all of its input.
  void feed() {
    const ssize_t written = ::write(input_.get(), unsent_.data(), unsent_.size());
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (written < 0 && errno != EPIPE) sys::fail_errno("write a job's input");
    unsent_.remove_prefix(written < 0 ? unsent_.size() : static_cast<std::size_t>(written));
    if (unsent_.empty()) input_.reset();
  }

  // False if the command was aborted.
  bool handle_event() {
    const auto event = slot_.next_event();
    if (!event) {
      next_look_ += kIdleInterval;  // Its processes need a moment to get our SIGCONT.
      return true;
    }
    if (event->by_trigger && sys::await_readable(abort_fd_, 0s)) return false;
    if (event->by_trigger && slot_.now() >= deadline()) {
      time_out();
    } else if (event->ended) {
      // We held the pipes' write ends until now, so that a short job wakes us only once.
      for (sys::Pipe& pipe : outputs_) pipe.write_end.reset();
      ended_ = event->ended;
      ended_at_ = slot_.now();
    } else if (event->stop_signal == SIGTTIN || event->stop_signal == SIGTTOU) {
      cut_short("stopped to use the terminal, which jobs cannot, and was ended");
    } else {
      report_stop("was stopped by a signal, and waits for SIGCONT");
    }
    return true;
  }

  sys::Time deadline() const {
    if (ended_) return ended_at_ + kLinger;
    return task_.timeout ? started_ + *task_.timeout : sys::Time::max();
  }

  void check_clocks() {
    const sys::Time time = slot_.now();
    if (time >= deadline() && !has_just_finished()) {
      if (!ended_) return time_out();
      cut_short(
          fmt::format("left processes that still held its output after {}, and they were ended "
                      "(add 'wait' to the command)",
                      sys::format_duration(kLinger)));
    } else if (!ended_ && time - started_ >= next_look_ && has_terminal()) {
      // A process in its own group, as under timeout(1), can stop without an event, so we poll.
      next_look_ += std::min<sys::Duration>(next_look_, 1min);
      if (slot_.supervisor().has_stopped_process())
        report_stop("has a stopped process, which may want the terminal");
    }
  }

  void time_out() { cut_short("timed out after " + sys::format_duration(task_.timeout.value_or(0s))); }

  // A slow reader of our output, or SIGSTOP, may have kept us from noticing the job's end in time.
  bool has_just_finished() const {
    if (!ended_) return sys::await_readable(slot_.supervisor().fd(), 0s);
    pollfd watched[] = {{outputs_[0].read_end.get(), 0, 0}, {outputs_[1].read_end.get(), 0, 0}};
    return ::poll(watched, 2, 0) >= 0 && is_hung_up(watched);
  }

  void report_stop(const std::string& text) {
    if (!std::exchange(reported_stop_, true)) listener_.notice(text);
  }

  // A process that we may not signal could write for ever, so only what is in the pipes now is read.
  void cut_short(const std::string& why) {
    const int signal = slot_.end_tree().signal;
    ended_ = {.exit_code = -1, .signal = signal != 0 ? signal : SIGTERM};
    for (const Stream stream : {Stream::out, Stream::err}) {
      sys::UniqueFd& pipe = outputs_[static_cast<std::size_t>(stream)].read_end;
      int waiting = 0;
      if (pipe && ::ioctl(pipe.get(), FIONREAD, &waiting) != 0) sys::fail_errno("read a job's output");
      while (waiting > 0 && pipe) waiting -= static_cast<int>(read(stream, POLLIN));
      pipe.reset();
    }
    listener_.explain(why);
  }

  JobControl::Slot& slot_;
  const Task& task_;
  OutputListener& listener_;
  int abort_fd_;
  std::array<sys::Pipe, 2> outputs_{sys::make_pipe(), sys::make_pipe()};
  sys::UniqueFd input_;
  std::string_view unsent_;
  sys::Time started_ = slot_.now();
  sys::Time ended_at_;
  sys::Duration next_look_ = 2s;
  std::optional<sys::Termination> ended_;
  bool reported_stop_ = false;
};

// Reports a program's death by a signal as dash would have.
sys::Termination as_dash_reports(sys::Termination ended, OutputListener& listener) {
  if (ended.signal == 0 || ended.exit_code != 0 || ended.supervisor_died) return ended;
  const char* description = ::sigdescr_np(ended.signal);
  if (ended.signal != SIGINT && ended.signal != SIGPIPE && description != nullptr) {
    listener.write(Stream::err, fmt::format("{}\n", description));
  }
  return {.exit_code = ended.shell_status()};
}

}  // namespace

std::optional<Outcome> LocalRunner::run(const Task& task, const govern::Permit* permit,
                                        OutputListener& listener) {
  for (unsigned losses = 1;; ++losses) {
    const sys::Duration started = since_1970();
    const sys::Time began = sys::now();
    const std::optional<sys::Termination> ended = run_once(task, permit, listener);
    if (!ended) return std::nullopt;
    if (!ended->supervisor_died) return Outcome{ended->exit_code, ended->signal, started, sys::now() - began};
    if (losses == kMaxLossesPerJob) {
      listener.explain(fmt::format("lost {} supervisors, and is left unfinished", losses));
      return Outcome{.exit_code = -1, .signal = SIGKILL, .started = started, .lost = true};
    }
    if (sys::await_readable(abort_fd_, 0s)) return std::nullopt;
    listener.notice("lost its supervisor, and starts again");
    listener.restart();
  }
}

std::optional<sys::Termination> LocalRunner::run_once(const Task& task, const govern::Permit* permit,
                                                      OutputListener& listener) {
  const auto execute = [&](sys::Command command) {
    if (permit != nullptr) permit->bind(slot_.supervisor(), command.environment);
    return Execution(slot_, task, listener, abort_fd_).run(std::move(command), duties_);
  };
  std::optional<sys::Termination> ended;
  if (std::optional<sys::Command> program = shell_.direct(task.command)) {
    ended = execute(std::move(*program));
    if (!ended) return std::nullopt;
    if (shell_.reports_signals()) ended = as_dash_reports(*ended, listener);
  }
  if (!ended || ended->start_error != 0) {
    ended = execute(shell_.interpreted(task.command));
    if (!ended) return std::nullopt;
    if (ended->start_error != 0) listener.explain(ended->describe());
  }
  return ended;
}

}  // namespace millrace::batch

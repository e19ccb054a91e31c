#include "mapreduce/coordinator/worker_pool.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "mapreduce/protocol.hpp"
#include "sys/error.hpp"
#include "sys/io/files.hpp"
#include "sys/process/host.hpp"
#include "sys/time/backoff.hpp"

namespace millrace::mapreduce {
namespace {

using namespace std::chrono_literals;
using launch::Message;

constexpr unsigned kMostFailedStarts = 3;
constexpr unsigned kMostStartTicks = 600;
constexpr sys::Backoff kRestartPause{200ms, 2s};
constexpr sys::Duration kExitPatience = 1s;

// Each worker takes a few descriptors, and the usual soft limit would end at about 250 of them.
void make_room_for_descriptors(unsigned workers) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) sys::fail_errno("read the limit on open files");
  limit.rlim_cur = std::clamp<rlim_t>(5 * rlim_t{workers} + 16, limit.rlim_cur, limit.rlim_max);
  if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) sys::fail_errno("raise the limit on open files");
}

}  // namespace

WorkerPool::WorkerPool(sys::EventLoop& loop, WorkerOptions worker_options, bool for_plugin)
    : loop_(loop),
      program_(sys::parent_directory(sys::own_executable()) + "/mr-work"),
      for_plugin_(for_plugin),
      local_workers_(worker_options.count) {
  if (worker_options.count > 0 && ::access(program_.c_str(), X_OK) != 0) sys::fail_errno("find {}", program_);
  make_room_for_descriptors(worker_options.count + (worker_options.socket.empty() ? 0 : 2000));
  if (!worker_options.socket.empty()) listener_.emplace(worker_options.socket);
  for (std::size_t i = 0; i < local_workers_.size() && !worker_options.launchers.empty(); ++i) {
    local_workers_[i].launcher = worker_options.launchers[i % worker_options.launchers.size()];
  }
}

WorkerPool::~WorkerPool() {
  try {
    shut_down(false);
  } catch (const std::exception&) {
    // The job has failed already, and the peers' destructors kill what is left.
  }
}

void WorkerPool::start(Message setup, Events events) {
  setup_ = std::move(setup);
  events_ = std::move(events);
  for (LocalWorker& local : local_workers_) launch(local);
  if (!listener_) return;
  accepting_ = loop_.when_readable(listener_->fd(), [this] {
    if (sys::UniqueFd socket = listener_->accept())
      admit(launch::Link::over_socket(std::move(socket)), nullptr);
  });
}

void WorkerPool::launch(LocalWorker& local) {
  std::vector<std::string> argv{program_, local.launcher.empty() ? "--child" : "--stdio"};
  if (for_plugin_) argv.emplace_back("--for-plugin");
  local.peer = std::make_unique<launch::Peer>(local.launcher, argv);
  local.restart_at.reset();
  local.setup_error.clear();
  ++local.failed_starts;
  admit(local.peer->take_link(), &local);
  local.worker = last_id_;
  local.ticks_waited = 0;
}

void WorkerPool::admit(launch::Link link, LocalWorker* local) {
  const WorkerId id = ++last_id_;
  auto connection =
      std::make_unique<sys::Connection>(loop_, std::move(link.incoming), std::move(link.outgoing),
                                        [this, id](std::string_view bytes) { receive(id, bytes); });
  connection->send(launch::greeting(kProtocol) + launch::frame(setup_));
  connected_.emplace(id, ConnectedWorker{std::move(connection), launch::FrameReader(kProtocol), local});
}

void WorkerPool::send(WorkerId worker, const Message& message) {
  const auto found = connected_.find(worker);
  if (found != connected_.end()) found->second.connection->send(launch::frame(message));
}

// The worker is looked up for each message, since handling one may remove it.
void WorkerPool::receive(WorkerId id, std::string_view bytes) {
  if (bytes.empty()) return lose(id);
  connected_.at(id).frames.feed(bytes);
  while (connected_.contains(id)) {
    const std::optional<Message> message = next_message(id, connected_.at(id));
    if (!message) return;
    events_.received(id, *message);
  }
}

std::optional<Message> WorkerPool::next_message(WorkerId id, ConnectedWorker& worker) {
  try {
    std::optional<Message> message = worker.frames.next();
    if (message && message->type == SetupFailed::kType) throw sys::Error(message->as<SetupFailed>().cause);
    if (message && !std::exchange(worker.ready, true) && worker.local != nullptr)
      worker.local->failed_starts = 0;
    return message;
  } catch (const sys::Error& error) {
    if (worker.local != nullptr) worker.local->setup_error = error.what();
    lose(id);
    return std::nullopt;
  }
}

// If a local worker has died, its exit status may be the only clue to the cause, so wait briefly for it.
void WorkerPool::lose(WorkerId id) {
  LocalWorker* const local = connected_.at(id).local;
  const bool was_working = local != nullptr && local->launcher.empty() && connected_.at(id).ready;
  std::string cause = "its worker was lost";
  if (was_working) cause = "its worker " + local->peer->stop(100ms).describe();
  remove(id, kExitPatience);
  events_.left(id, cause);
}

// Stopping a launcher can take seconds, so another thread does it.
void WorkerPool::remove(WorkerId id, sys::Duration patience) {
  LocalWorker* const local = connected_.at(id).local;
  connected_.erase(id);
  if (local == nullptr) return;
  local->stopping = std::async(std::launch::async, [peer = std::move(local->peer), patience] {
    const std::string ending = peer->stop(patience).describe();
    const std::string words = peer->stderr_tail();
    return words.empty() ? ending : ending + ": " + words;
  });
}

bool WorkerPool::evict(WorkerId worker) {
  const auto found = connected_.find(worker);
  if (found == connected_.end() || found->second.local == nullptr) return false;
  remove(worker, 0s);
  return true;
}

void WorkerPool::collect(LocalWorker& local, sys::Time now) {
  const std::string ending = local.stopping.get();
  if (local.setup_error.empty()) {
    local.setup_error =
        fmt::format("{} {}", local.launcher.empty() ? program_ : "the launcher " + local.launcher, ending);
  }
  if (local.failed_starts >= kMostFailedStarts) return;
  local.restart_at =
      local.failed_starts == 0 ? now : now + kRestartPause.pause(local.failed_starts, sys::random_bits());
}

void WorkerPool::tick(sys::Time now) {
  for (LocalWorker& local : local_workers_) {
    // A worker has no lease until it asks for work, so one that freezes as it starts needs this limit. A
    // launcher has no limit, since it may wait in a queue for any time.
    const bool starting = local.peer && local.launcher.empty() && !connected_.at(local.worker).ready;
    if (starting && ++local.ticks_waited > kMostStartTicks) remove(local.worker, 0s);
    if (local.stopping.valid() && local.stopping.wait_for(0s) == std::future_status::ready)
      collect(local, now);
    if (!local.restart_at || now < *local.restart_at) continue;
    ++restarts_;
    launch(local);
  }
  const auto is_given_up = [](const LocalWorker& local) {
    return !local.peer && !local.stopping.valid() && !local.restart_at;
  };
  if (local_workers_.empty() || !connected_.empty() ||
      !std::all_of(local_workers_.begin(), local_workers_.end(), is_given_up))
    return;
  sys::fail("no worker could start: {}", local_workers_.front().setup_error);
}

void WorkerPool::shut_down(bool succeeded) {
  const std::string goodbye = launch::frame(Message::of(JobEnded{succeeded}));
  accepting_.reset();
  for (sys::UniqueFd socket; listener_ && (socket = listener_->accept());) {
    sys::Connection(loop_, sys::duplicate(socket.get()), sys::duplicate(socket.get()), {})
        .send(launch::greeting(kProtocol) + goodbye);
  }
  listener_.reset();
  while (!connected_.empty()) {
    const auto& [id, worker] = *connected_.begin();
    worker.connection->send(goodbye);
    // If the worker has sent nothing, its launcher is still queued, and need not be waited for.
    remove(id, worker.frames.greeted() ? kExitPatience : 0s);
  }
}

}  // namespace millrace::mapreduce

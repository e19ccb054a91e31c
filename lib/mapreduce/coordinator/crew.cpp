#include "mapreduce/coordinator/crew.hpp"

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

Crew::Crew(sys::Loop& loop, Staffing staffing, bool for_plugin)
    : loop_(loop),
      program_(sys::parent_directory(sys::own_executable()) + "/mr-work"),
      for_plugin_(for_plugin),
      posts_(staffing.count) {
  if (staffing.count > 0 && ::access(program_.c_str(), X_OK) != 0) sys::fail_errno("find {}", program_);
  make_room_for_descriptors(staffing.count + (staffing.socket.empty() ? 0 : 2000));
  if (!staffing.socket.empty()) listener_.emplace(staffing.socket);
  for (std::size_t i = 0; i < posts_.size() && !staffing.launchers.empty(); ++i) {
    posts_[i].launcher = staffing.launchers[i % staffing.launchers.size()];
  }
}

Crew::~Crew() {
  try {
    dismiss(false);
  } catch (const std::exception&) {
    // The job has failed already, and the peers' destructors kill what is left.
  }
}

void Crew::start(Message setup, Events events) {
  setup_ = std::move(setup);
  events_ = std::move(events);
  for (Post& post : posts_) launch(post);
  if (!listener_) return;
  accepting_ = loop_.when_readable(listener_->fd(), [this] {
    if (sys::UniqueFd socket = listener_->accept())
      admit(launch::Link::over_socket(std::move(socket)), nullptr);
  });
}

void Crew::launch(Post& post) {
  std::vector<std::string> argv{program_, post.launcher.empty() ? "--child" : "--stdio"};
  if (for_plugin_) argv.emplace_back("--for-plugin");
  post.peer = std::make_unique<launch::Peer>(post.launcher, argv);
  post.restart_at.reset();
  post.complaint.clear();
  ++post.failed_starts;
  admit(post.peer->take_link(), &post);
  post.worker = last_id_;
  post.ticks_waited = 0;
}

void Crew::admit(launch::Link link, Post* post) {
  const WorkerId id = ++last_id_;
  auto connection =
      std::make_unique<sys::Connection>(loop_, std::move(link.incoming), std::move(link.outgoing),
                                        [this, id](std::string_view bytes) { receive(id, bytes); });
  connection->send(launch::greeting(kProtocol) + launch::frame(setup_));
  members_.emplace(id, Member{std::move(connection), launch::FrameReader(kProtocol), post});
}

void Crew::send(WorkerId worker, const Message& message) {
  const auto found = members_.find(worker);
  if (found != members_.end()) found->second.connection->send(launch::frame(message));
}

// Handling a message may remove the member.
void Crew::receive(WorkerId id, std::string_view bytes) {
  if (bytes.empty()) return lose(id);
  members_.at(id).frames.feed(bytes);
  while (members_.contains(id)) {
    const std::optional<Message> message = next_message(id, members_.at(id));
    if (!message) return;
    events_.received(id, *message);
  }
}

std::optional<Message> Crew::next_message(WorkerId id, Member& member) {
  try {
    std::optional<Message> message = member.frames.next();
    if (message && message->type == Unfit::kType) throw sys::Error(message->as<Unfit>().cause);
    if (message && !std::exchange(member.ready, true) && member.post != nullptr)
      member.post->failed_starts = 0;
    return message;
  } catch (const sys::Error& error) {
    if (member.post != nullptr) member.post->complaint = error.what();
    lose(id);
    return std::nullopt;
  }
}

// A worker of our own that died is about to be collected, and how it ended may be the only clue.
void Crew::lose(WorkerId id) {
  Post* const post = members_.at(id).post;
  const bool was_working = post != nullptr && post->launcher.empty() && members_.at(id).ready;
  std::string cause = "its worker was lost";
  if (was_working) cause = "its worker " + post->peer->stop(100ms).describe();
  remove(id, kExitPatience);
  events_.left(id, cause);
}

// Stopping a launcher can take seconds, so it is done aside.
void Crew::remove(WorkerId id, sys::Duration patience) {
  Post* const post = members_.at(id).post;
  members_.erase(id);
  if (post == nullptr) return;
  post->stopping = std::async(std::launch::async, [peer = std::move(post->peer), patience] {
    const std::string ending = peer->stop(patience).describe();
    const std::string words = peer->stderr_tail();
    return words.empty() ? ending : ending + ": " + words;
  });
}

bool Crew::evict(WorkerId worker) {
  const auto found = members_.find(worker);
  if (found == members_.end() || found->second.post == nullptr) return false;
  remove(worker, 0s);
  return true;
}

void Crew::collect(Post& post, sys::Time now) {
  const std::string ending = post.stopping.get();
  if (post.complaint.empty()) {
    post.complaint =
        fmt::format("{} {}", post.launcher.empty() ? program_ : "the launcher " + post.launcher, ending);
  }
  if (post.failed_starts >= kMostFailedStarts) return;
  post.restart_at =
      post.failed_starts == 0 ? now : now + kRestartPause.pause(post.failed_starts, sys::random_bits());
}

void Crew::tick(sys::Time now) {
  for (Post& post : posts_) {
    // No lease covers a worker that freezes as it starts. One behind a launcher may queue for any time.
    const bool starting = post.peer && post.launcher.empty() && !members_.at(post.worker).ready;
    if (starting && ++post.ticks_waited > kMostStartTicks) remove(post.worker, 0s);
    if (post.stopping.valid() && post.stopping.wait_for(0s) == std::future_status::ready) collect(post, now);
    if (!post.restart_at || now < *post.restart_at) continue;
    ++restarts_;
    launch(post);
  }
  const auto is_given_up = [](const Post& post) {
    return !post.peer && !post.stopping.valid() && !post.restart_at;
  };
  if (posts_.empty() || !members_.empty() || !std::all_of(posts_.begin(), posts_.end(), is_given_up)) return;
  sys::fail("no worker could start: {}", posts_.front().complaint);
}

void Crew::dismiss(bool succeeded) {
  const std::string goodbye = launch::frame(Message::of(Goodbye{succeeded}));
  accepting_.reset();
  for (sys::UniqueFd socket; listener_ && (socket = listener_->accept());) {
    sys::Connection(loop_, sys::duplicate(socket.get()), sys::duplicate(socket.get()), {})
        .send(launch::greeting(kProtocol) + goodbye);
  }
  listener_.reset();
  while (!members_.empty()) {
    const auto& [id, member] = *members_.begin();
    member.connection->send(goodbye);
    // A launcher whose worker has not spoken is waiting in a queue.
    remove(id, member.frames.greeted() ? kExitPatience : 0s);
  }
}

}  // namespace millrace::mapreduce

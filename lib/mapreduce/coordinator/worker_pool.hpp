#pragma once

#include <functional>
#include <future>
#include <map>

#include "launch/peer.hpp"
#include "mapreduce/planning/job_request.hpp"
#include "mapreduce/scheduler.hpp"
#include "sys/io/loop.hpp"
#include "sys/io/unix_socket.hpp"

namespace millrace::mapreduce {

// The workers: those that we start and replace, and those that join through the socket.
class WorkerPool {
 public:
  struct Events {
    std::function<void(WorkerId, const launch::Message&)> received;
    std::function<void(WorkerId, const std::string& cause)> left;
  };

  // Listens at once, so that workers can wait for a job that is still being planned.
  WorkerPool(sys::Loop& loop, WorkerOptions worker_options, bool for_plugin);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // Each worker gets `setup` first.
  void start(launch::Message setup, Events events);

  // Does nothing if the worker has left.
  void send(WorkerId worker, const launch::Message& message);

  // Replaces a worker of ours, with no event. Returns false for one that joined, which is left alone.
  bool evict(WorkerId worker);

  // Restarts the workers that are due. Throws if none of ours can be started and no other is there.
  void tick(sys::Time now);

  // Tells all that the job is over, and begins to stop ours. The destructor waits for that.
  void shut_down(bool succeeded);

  std::uint64_t restarts() const { return restarts_; }

 private:
  // A place for one worker of ours.
  struct LocalWorker {
    std::string launcher;
    std::unique_ptr<launch::Peer> peer;
    std::future<std::string> stopping;  // Gives how the last peer ended.
    std::string setup_error;            // What the last peer said when it could not take part.
    unsigned failed_starts = 0;         // In a row.
    std::optional<sys::Time> restart_at;
    WorkerId worker = 0;
    unsigned ticks_waited = 0;  // For the worker to ask for work. Unlike time, they stop when we do.
  };

  struct ConnectedWorker {
    std::unique_ptr<sys::Connection> connection;
    launch::FrameReader frames;
    LocalWorker* local = nullptr;
    bool ready = false;  // It has asked for work at least once.
  };

  void launch(LocalWorker& local);
  void admit(launch::Link link, LocalWorker* local);
  void receive(WorkerId id, std::string_view bytes);
  std::optional<launch::Message> next_message(WorkerId id, ConnectedWorker& worker);
  void lose(WorkerId id);
  void remove(WorkerId id, sys::Duration patience);
  void collect(LocalWorker& local, sys::Time now);

  sys::Loop& loop_;
  std::string program_;
  bool for_plugin_;
  std::optional<sys::UnixListener> listener_;
  sys::Loop::Watch accepting_;
  launch::Message setup_;
  Events events_;
  std::vector<LocalWorker> local_workers_;
  std::map<WorkerId, ConnectedWorker> connected_;
  WorkerId last_id_ = 0;
  std::uint64_t restarts_ = 0;
};

}  // namespace millrace::mapreduce

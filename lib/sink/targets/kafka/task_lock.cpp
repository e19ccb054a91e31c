#include "sink/targets/kafka/task_lock.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "sys/io/files.hpp"
#include "sys/process/host.hpp"
#include "sys/text/text.hpp"
#include "sys/time/clock.hpp"

namespace millrace::sink::kafka {
namespace {

constexpr auto kProbeTimeout = std::chrono::seconds(5);
constexpr auto kPollInterval = std::chrono::milliseconds(50);

// Identifies this boot and PID namespace, within which process ids can be compared.
std::string pid_space() {
  struct stat space{};
  if (::stat("/proc/self/ns/pid", &space) != 0) sys::fail_errno("read /proc/self/ns/pid");
  return fmt::format("{}/{}", sys::trim(sys::read_file("/proc/sys/kernel/random/boot_id")), space.st_ino);
}

std::string own_name() { return fmt::format("{} {} {:016x}", pid_space(), ::getpid(), sys::random_bits()); }

// A run usually follows one on the same machine, and this check saves it the wait for an answer.
bool is_known_to_have_ended(std::string_view name) {
  const auto words = sys::split(name, ' ');
  if (words.size() < 2 || words[0] != pid_space()) return false;
  const auto pid = sys::to_number<pid_t>(words[1]);
  return pid > 0 && ::kill(*pid, 0) != 0 && errno == ESRCH;
}

}  // namespace

TaskLock::TaskLock(const Properties& properties, std::string topic, std::string task, Producer& producer)
    : topic_(std::move(topic)),
      task_(std::move(task)),
      name_(own_name()),
      consumer_(properties),
      reader_(consumer_, topic_) {
  if (const auto settings = consumer_.settings_of(topic_)) {
    if (!settings->cleanup_policy.empty() && settings->cleanup_policy != "compact") {
      sys::fail(
          "topic {} has cleanup.policy={}, so positions would expire; set it to compact, or give another "
          "--position-topic",
          topic_, settings->cleanup_policy);
    }
    probe_holder(reader_.read({key("owner")})[key("owner")], producer);
  } else {
    producer.create_compacted_topic(topic_);
    reader_.read({key("owner")});  // This waits until the new topic can be used.
  }
  producer.store(topic_, key("owner"), name_);
  // If several sinks start together, the last one to write its name keeps the task.
  note_owner(reader_.read({key("owner")}));
  probe_responder_ =
      std::jthread([this, properties](const std::stop_token& stop) { answer_probes(stop, properties); });
}

void TaskLock::check() const {
  if (is_lost_) sys::fail("another row-sink has taken over task {}", task_);
}

void TaskLock::probe_holder(const std::string& holder, Producer& producer) {
  if (holder.empty() || is_known_to_have_ended(holder)) return;
  producer.store(topic_, key("knock"), name_);
  const auto deadline = sys::now() + kProbeTimeout;
  while (sys::now() < deadline && !is_known_to_have_ended(holder)) {
    const CompactedTopicReader::Entries entries = reader_.read_new(kPollInterval);
    if (entries.contains(key("answer")) || entries.contains(key("owner"))) {
      sys::fail("another row-sink is working on task {}", task_);
    }
  }
}

void TaskLock::note_owner(const CompactedTopicReader::Entries& entries) {
  const auto found = entries.find(key("owner"));
  if (found != entries.end() && found->second != name_) is_lost_ = true;
}

void TaskLock::answer_probes(const std::stop_token& stop, const Properties& properties) {
  while (!stop.stop_requested() && !is_lost_) {
    const CompactedTopicReader::Entries entries = reader_.read_new(kPollInterval);
    note_owner(entries);
    try {
      if (entries.contains(key("knock")) && !is_lost_)
        Producer(properties, task_).store(topic_, key("answer"), name_);
    } catch (const sys::Error&) {
      // Without an answer the other sink takes over, and check() reports that.
    }
  }
}

}  // namespace millrace::sink::kafka

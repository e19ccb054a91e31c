// What workers, agents and those who start them say to each other. Each body is read as every message.

#include "batch/run/protocol.hpp"
#include "fuzz.hpp"
#include "mapreduce/protocol.hpp"

namespace millrace::fuzz {
namespace {

template <typename Kind>
void read_body(const launch::Message& message) {
  std::string again;
  if (!accepts([&] { again = launch::encode(message.as<Kind>()); })) return;
  require(accepts([&] {
            require(launch::encode(launch::decode<Kind>(again)) == again, "a message keeps its values");
          }),
          "a message that was read can be passed on");
}

template <typename... Kinds>
void read_as(std::string_view input, launch::Protocol protocol) {
  launch::FrameReader reader(protocol);
  for (const std::string_view half : {input.substr(0, input.size() / 2), input.substr(input.size() / 2)}) {
    reader.feed(half);
    while (const auto message = reader.next()) (read_body<Kinds>(*message), ...);
  }
}

}  // namespace

void exercise(std::string_view input) {
  namespace agent = batch::protocol;
  using namespace mapreduce;
  accepts([&] { read_as<agent::Setup, agent::Hello, batch::Task, agent::Done>(input, agent::kProtocol); });
  read_as<WorkerSetup, Assignment, CancelAttempt, JobEnded, WorkerReady, SetupFailed, Heartbeat, TaskFinished,
          TaskFailed, OutdatedDependencies>(input, kProtocol);
}

}  // namespace millrace::fuzz

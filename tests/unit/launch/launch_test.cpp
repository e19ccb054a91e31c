#include <doctest/doctest.h>

#include <csignal>

#include "launch/peer.hpp"
#include "sys/error.hpp"

using namespace millrace;
using namespace std::chrono_literals;
using launch::Message;

namespace {

constexpr launch::Protocol kProtocol{"test", 3};

struct Sample {
  static constexpr std::uint8_t kType = 7;
  std::int64_t number = 0;
  sys::Duration pause{};
  std::vector<std::string> words;
  std::map<std::string, std::optional<bool>> flags;
  void fields(auto& each) { each(number, pause, words, flags); }
  bool operator==(const Sample&) const = default;
};

const Sample kSample{-5, 3s, {"", std::string(300, '\0')}, {{"a", false}, {"b", std::nullopt}}};

}  // namespace

TEST_CASE("a structure survives encoding, and no part of it passes for the whole") {
  const std::string bytes = launch::encode(kSample);
  CHECK(launch::decode<Sample>(bytes) == kSample);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_THROWS_AS(launch::decode<Sample>(bytes.substr(0, size)), sys::Error);
  }
  CHECK_THROWS_AS(launch::decode<Sample>(bytes + "x"), sys::Error);
}

TEST_CASE("frames arrive whole, byte by byte and after a login script's chatter") {
  const std::string frame = launch::frame(Message::of(kSample));
  launch::FrameReader reader(kProtocol);
  int count = 0;
  for (const char byte : "Welcome!\n" + launch::greeting(kProtocol) + frame + frame) {
    reader.feed({&byte, 1});
    if (const auto message = reader.next()) count += message->type == 7 && message->as<Sample>() == kSample;
  }
  CHECK(count == 2);
}

TEST_CASE("another version is refused by name, and so is a giant frame") {
  launch::FrameReader newer(kProtocol);
  newer.feed(launch::greeting({"test", 4}));
  CHECK_THROWS_WITH(
      newer.next(),
      "the peer speaks protocol 'test 4' and we speak 'test 3': run the same release on both sides");
  launch::FrameReader giant(kProtocol);
  giant.feed(launch::greeting(kProtocol) + "\xff\xff\xff\x7f\x01");
  CHECK_THROWS_AS(giant.next(), sys::Error);
}

TEST_CASE("a peer answers, here and through a launcher, and leaves when its input ends") {
  for (const char* launcher : {"", "echo banner; echo queued >&2; env"}) {
    launch::Peer peer(launcher, {"/bin/cat"});
    {
      launch::Channel channel(peer.take_link(), kProtocol);
      CHECK_FALSE(channel.receive(1ms));
      CHECK_FALSE(channel.closed());
      CHECK(channel.send(Message::of(kSample)));
      CHECK(channel.receive().value().as<Sample>() == kSample);
    }
    CHECK(peer.stop(60s).succeeded());
    CHECK(peer.stderr_tail() == (*launcher == '\0' ? "" : "queued"));
  }
}

TEST_CASE("a launcher that fails or never starts its peer is told apart") {
  std::signal(SIGPIPE, SIG_IGN);
  launch::Peer failing("exit 9;", {"/bin/cat"});
  launch::Channel channel(failing.take_link(), kProtocol);
  CHECK_FALSE(channel.receive());
  CHECK(channel.closed());
  CHECK(failing.stop(60s).exit_code == 9);

  launch::Peer queued("sleep 1000;", {"/bin/cat"});
  CHECK_FALSE(queued.stop(0s).succeeded());
}

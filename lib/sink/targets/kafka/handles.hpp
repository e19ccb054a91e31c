#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>

#include "sink/targets/kafka/client.hpp"

// For the files that call librdkafka.
namespace millrace::sink::kafka {

template <auto destroy>
struct Deleter {
  template <typename Thing>
  void operator()(Thing* thing) const {
    destroy(thing);
  }
};

template <typename Thing, auto destroy>
using Owned = std::unique_ptr<Thing, Deleter<destroy>>;

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;

// Returns the result of an admin request, which has its own timeout, socket.timeout.ms.
inline Event administer(const Client& client, const std::function<void(rd_kafka_queue_t*)>& request) {
  const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(client.get()));
  request(queue.get());
  return Event(rd_kafka_queue_poll(queue.get(), -1));
}

inline rd_kafka_resp_err_t error_of(const Event& event) {
  return event ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
}

}  // namespace millrace::sink::kafka

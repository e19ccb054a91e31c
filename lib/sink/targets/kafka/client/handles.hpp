#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>

#include "sink/targets/kafka/client/client.hpp"

// Helpers for the source files that call librdkafka. No other header includes the library.
namespace millrace::sink::kafka {

// A deleter for std::unique_ptr that calls one of librdkafka's destroy functions.
template <auto destroy>
struct Deleter {
  template <typename Object>
  void operator()(Object* object) const {
    destroy(object);
  }
};

template <typename Object, auto destroy>
using Owned = std::unique_ptr<Object, Deleter<destroy>>;

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;

// Sends an admin request and waits for its result. The library limits the wait to socket.timeout.ms.
inline Event run_admin_request(const Client& client, const std::function<void(rd_kafka_queue_t*)>& request) {
  const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(client.get()));
  request(queue.get());
  return Event(rd_kafka_queue_poll(queue.get(), -1));
}

inline rd_kafka_resp_err_t error_of(const Event& event) {
  return event ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
}

}  // namespace millrace::sink::kafka

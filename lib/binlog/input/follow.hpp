#pragma once

#include <optional>

#include "binlog/stream/log_streamer.hpp"
#include "mysql/bound.hpp"
#include "mysql/url.hpp"

namespace millrace::binlog {

// Relays a live source's log from `from`, or from where the relay stands, until `until` or a request to stop.
// It reconnects by itself once the source has answered, for as long as `retry_for`, which by default has a
// limit only if the stream has an end.
void follow(const mysql::Url& url, const Bound& from, const Bound& until, LogStreamer& streamer,
            source::Stage& output, std::optional<sys::Duration> retry_for = {});

}  // namespace millrace::binlog

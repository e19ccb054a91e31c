#pragma once

#include <optional>

#include "binlog/stream/log_streamer.hpp"
#include "mysql/bound.hpp"
#include "mysql/url.hpp"

namespace millrace::binlog {

// Feeds a live source's binlog to `streamer` until `until` is reached or a stop is requested. It starts at
// `from`, or at the streamer's position if the stream has started. Once the source has answered, a lost
// connection is retried for `retry_for`. By default that is unlimited, unless the stream has an end.
void follow(const mysql::Url& url, const Bound& from, const Bound& until, LogStreamer& streamer,
            source::Stage& output, std::optional<sys::Duration> retry_for = {});

}  // namespace millrace::binlog

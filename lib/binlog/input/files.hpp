#pragma once

#include <span>
#include <string>

#include "binlog/stream/log_streamer.hpp"
#include "mysql/bound.hpp"

namespace millrace::binlog {

// Feeds consecutive binlog files to `streamer`. Each may be compressed, and "-" is standard input. The last
// file may end anywhere, since the server may still be writing it.
void read_files(std::span<const std::string> paths, const Bound& from, const Bound& until,
                LogStreamer& streamer, source::Stage& output);

}  // namespace millrace::binlog

#pragma once

#include <span>
#include <string>

#include "binlog/stream/log_streamer.hpp"
#include "mysql/bound.hpp"

namespace millrace::binlog {

// Relays consecutive binlog files, each plain or compressed, with "-" for stdin. The last may stop anywhere,
// as one does that is still being written.
void read_files(std::span<const std::string> paths, const Bound& from, const Bound& until,
                LogStreamer& streamer, source::Stage& output);

}  // namespace millrace::binlog

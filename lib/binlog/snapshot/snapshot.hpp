#pragma once

#include "binlog/stream/event_translator.hpp"
#include "binlog/stream/log_streamer.hpp"
#include "mysql/url.hpp"
#include "source/output/stage.hpp"

namespace millrace::binlog::snapshot {

// Writes the start record, the source's definitions and rows as of one position, and a commit at that
// position. `streamer` is left ready to continue from there. `has_end` goes into the start record.
void copy(const mysql::Url& url, const source::Selection& selection, bool has_end, SchemaProvider& schemas,
          LogStreamer& streamer, source::Stage& output);

}  // namespace millrace::binlog::snapshot

#pragma once

#include "binlog/stream/event_translator.hpp"
#include "binlog/stream/log_streamer.hpp"
#include "mysql/url.hpp"
#include "source/stage.hpp"

namespace millrace::binlog::snapshot {

// Writes the stream's start record, and the source's definitions and rows as of one position, up to a commit
// there. `relay` is left ready to follow from it. `has_end` goes into the start record.
void copy(const mysql::Url& url, const source::Selection& selection, bool has_end, SchemaProvider& schemas,
          LogStreamer& streamer, source::Stage& output);

}  // namespace millrace::binlog::snapshot

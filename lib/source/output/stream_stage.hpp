#pragma once

#include "source/output/stage.hpp"
#include "sys/io/stream.hpp"

namespace millrace::source {

// The last stage for the default format: it writes the stream of millrace-stream(5).
class StreamStage : public Stage {
 public:
  explicit StreamStage(sys::Sink& output) : writer_(output) {}

  void start(const changes::Start& start) override { writer_.start(start); }
  void table(const changes::Table& table) override { writer_.table(table); }
  void row(const changes::Record& change) override { writer_.change(change); }
  void ddl(const changes::Ddl& ddl) override { writer_.ddl(ddl); }
  void commit(std::string_view position, std::int64_t time) override { writer_.commit(position, time); }
  void end() override { writer_.end(); }
  void flush() override { writer_.flush(); }
  changes::Writer* bypass_for(const changes::TableName&) override { return &writer_; }

 private:
  changes::Writer writer_;
};

}  // namespace millrace::source

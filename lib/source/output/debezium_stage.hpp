#pragma once

#include <string>

#include "source/debezium.hpp"
#include "source/output/stage.hpp"
#include "sys/io/stream.hpp"

namespace millrace::source {

// The last stage for --format debezium: it writes one Debezium event on each line.
class DebeziumStage final : public Stage {
 public:
  explicit DebeziumStage(sys::Sink& output) : output_(output) {}

  void start(const changes::Start& start) override {
    debezium_.continue_from(start.position, start.is_snapshot);
  }
  void table(const changes::Table&) override {}
  void row(const changes::Record& change) override;
  void ddl(const changes::Ddl& ddl) override;
  void commit(std::string_view position, std::int64_t) override { debezium_.continue_from(position, false); }
  void end() override { flush(); }
  void flush() override;

 private:
  void finish_record();
  void write_finished();

  sys::Sink& output_;
  Debezium debezium_;
  std::string lines_;
  std::size_t finished_ = 0;  // How many bytes of `lines_` belong to records that were not refused.
};

}  // namespace millrace::source

#include "mapreduce/worker/collectors.hpp"

#include "mapreduce/errors.hpp"
#include "mapreduce/text/scan.hpp"
#include "mapreduce/worker/streaming_command.hpp"
#include "sys/text/text.hpp"

namespace millrace::mapreduce {
namespace {

class Sorter final : public Collector {
 public:
  Sorter(std::size_t memory, Partitioner partitioner, RunWriter& writer)
      : records_(memory), partitioner_(partitioner), writer_(writer) {}

  void add(std::string_view text, std::size_t key_size) override {
    records_.append(text, key_size);
    if (records_.full()) [[unlikely]] {
      finish();
    }
  }

  [[gnu::noinline]] void finish() override {
    const std::string common_prefix(records_.common_prefix());
    records_.drain(partitioner_, [&](std::uint32_t partition, std::string_view encoded, const Record&) {
      writer_.add(partition, encoded);
    });
    writer_.end_run(common_prefix);
  }

 private:
  SortBuffer records_;
  Partitioner partitioner_;
  RunWriter& writer_;
};

class LineAggregator final : public Collector {
 public:
  LineAggregator(const WorkerContext& context, GroupTable& groups) : context_(context), groups_(groups) {
    for (const Aggregate& aggregate : context.setup.job.aggregates) {
      columns_.push_back(sys::to_number<std::uint32_t>(aggregate.column).value_or(0));
    }
  }

  void add(std::string_view text, std::size_t key_size) override {
    ++lines_;
    AggregateState* const row = groups_.next_row();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      row[i] = AggregateState::of_count(1);
      if (columns_[i] == 0) continue;
      const std::string_view cell = field(text, columns_[i]);
      if (!groups_.aggregator().parse(cell, row[i]))
        refuse("{}: {}", place(), describe_bad_number(cell, job()));
    }
    groups_.add(text.substr(0, key_size));
  }

  void finish() override {
    groups_.finish();
    lines_ = 0;
  }

 private:
  const Job& job() const { return context_.setup.job; }

  std::string place() const {
    const Assignment& assignment = *context_.assignment;
    const std::uint64_t begin = assignment.split.begin;
    return fmt::format("{}{}: line {} of what {} wrote", assignment.input.name,
                       begin > 0 ? fmt::format(" from byte {}", begin) : "", lines_,
                       job().combine_command.empty() ? "--map" : "--combine");
  }

  std::string_view field(std::string_view line, std::uint32_t number) const {
    std::string_view rest = line;
    for (std::uint32_t skipped = 1; skipped < number; ++skipped) {
      const std::size_t tab = rest.find('\t');
      if (tab == std::string_view::npos) {
        refuse("{}: {} has no field {} for --agg: separate fields with tabs", place(), excerpt(line), number);
      }
      rest.remove_prefix(tab + 1);
    }
    return leading_fields(rest, 1);
  }

  const WorkerContext& context_;
  GroupTable& groups_;
  std::vector<std::uint32_t> columns_;  // From 1, and 0 for a count.
  std::uint64_t lines_ = 0;
};

class Combiner final : public Collector {
 public:
  Combiner(WorkerContext& context, std::size_t memory, std::unique_ptr<Collector> next)
      : records_(memory),
        key_fields_(context.setup.job.key_fields),
        command_("--combine", context.setup.job.combine_command, context),
        next_(std::move(next)) {}

  void add(std::string_view text, std::size_t key_size) override {
    records_.append(text, key_size);
    if (records_.full()) combine();
  }

  void finish() override {
    if (!records_.empty()) combine();
    next_->finish();
  }

 private:
  void combine() {
    const auto entries = records_.sort({});
    std::size_t fed = 0;
    std::string lines;
    const auto add_line = [&](std::uint32_t, std::string_view, const Record& record) {
      lines += record.key_and_value();
      lines += '\n';
    };
    const auto feed = [&] {
      lines.clear();
      while (fed < entries.size() && lines.size() < kBlockSize) records_.take_entry(entries, fed++, add_line);
      return std::string_view(lines);
    };
    const auto drain = [&](std::string_view text) { collect_lines(text, key_fields_, *next_); };
    command_.run(feed, drain, StreamingCommand::Pieces::whole_lines);
    records_.clear();
  }

  SortBuffer records_;
  std::uint32_t key_fields_;
  StreamingCommand command_;
  std::unique_ptr<Collector> next_;
};

}  // namespace

Partitioner partitioner_of(const WorkerSetup& setup) {
  return {setup.sample_stride == 0 ? setup.reduces : 1, setup.job.partition_fields};
}

Aggregator aggregator_for(const Job& job) { return {job.aggregates, job.format.decimal_comma ? ',' : '.'}; }

std::string describe_bad_number(std::string_view cell, const Job& job) {
  std::string_view remedy = "correct it, or leave the cell empty to skip it";
  if (cell == "\\N" && job.mapper == MapperKind::columns) {
    remedy = "if it is a database's NULL, use --escape '\\'";
  } else if (!job.format.decimal_comma && Decimal::parse(sys::trim(cell), ',')) {
    remedy = "for a decimal comma use --decimal-comma, or else remove the thousands separators";
  } else if (job.format.decimal_comma && cell.find('.') != std::string_view::npos) {
    remedy = "with --decimal-comma, a number has no dot";
  }
  return fmt::format("{} is not a number: {}", excerpt(cell), remedy);
}

void collect_lines(std::string_view text, std::uint32_t key_fields, Collector& collector) {
  if (key_fields == 0)
    return for_each_line(text, [&](std::string_view line) { collector.add(line, line.size()); });
  const char* start = text.data();
  const char* key_end = nullptr;
  std::size_t fields = 0;
  for_each_byte_of(text, '\t', '\n', '\n', [&](const char* mark) {
    key_end = fields++ < key_fields ? mark : key_end;
    if (*mark != '\n') return;
    collector.add({start, mark}, static_cast<std::size_t>(key_end - start));
    start = mark + 1;
    fields = 0;
  });
}

std::unique_ptr<Collector> make_sorter(const WorkerContext& context, std::size_t memory, RunWriter& writer) {
  return std::make_unique<Sorter>(memory, partitioner_of(context.setup), writer);
}

std::unique_ptr<Collector> make_line_aggregator(const WorkerContext& context, GroupTable& groups) {
  return std::make_unique<LineAggregator>(context, groups);
}

std::unique_ptr<Collector> make_combiner(WorkerContext& context, std::size_t memory,
                                         std::unique_ptr<Collector> next) {
  return std::make_unique<Combiner>(context, memory, std::move(next));
}

}  // namespace millrace::mapreduce

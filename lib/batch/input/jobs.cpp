#include "batch/input/jobs.hpp"

#include <algorithm>
#include <deque>

#include "sys/error.hpp"

namespace millrace::batch {
namespace {

class RowJobs final : public JobList {
 public:
  explicit RowJobs(std::unique_ptr<RowSource> rows) : rows_(std::move(rows)) {}

  std::optional<Job> next() override {
    std::optional<Row> row = rows_->next();
    if (!row) return std::nullopt;
    if (std::ranges::any_of(row->values,
                            [](const auto& value) { return value.find('\0') != std::string::npos; }))
      row->defect = "it holds a NUL byte, which no command can (is -0 missing?)";
    ++seq_;
    return Job{.seq = seq_, .logged_seq = seq_, .arguments = std::move(row->values), .defect = row->defect};
  }

 private:
  std::unique_ptr<RowSource> rows_;
  std::uint64_t seq_ = 0;
};

class GroupedJobs final : public JobList {
 public:
  GroupedJobs(std::unique_ptr<JobList> rows, RowGrouping grouping, unsigned slots, CommandSizer measure)
      : rows_(std::move(rows)),
        grouping_(grouping),
        most_(std::max<std::size_t>(grouping.rows.value_or(grouping.fill ? std::string::npos : 1), 1)),
        slots_(slots),
        measure_(std::move(measure)) {}

  std::optional<Job> next() override {
    const std::size_t count = gather();
    if (count == 0) return std::nullopt;
    ++seq_;
    Job job{
        .seq = seq_, .logged_seq = seq_, .defect = waiting_.front().defect, .held = waiting_.front().held};
    for (std::size_t n = 0; n < count; ++n, waiting_.pop_front()) {
      Job& row = waiting_.front();
      if (grouping_.joins_rows()) job.members.push_back({row.logged_seq, row.arguments.size()});
      if (grouping_.rows != 0) std::ranges::move(row.arguments, std::back_inserter(job.arguments));
    }
    return job;
  }

 private:
  bool read_another() {
    std::optional<Job> row = ended_ ? std::nullopt : rows_->next();
    ended_ = !row;
    if (row) waiting_.push_back(std::move(*row));
    return !ended_;
  }

  // An upper bound on the bytes that a row adds to a command. The first row's cost includes the rest of the
  // template.
  std::size_t cost(const Job& row, bool is_first) const {
    const std::size_t alone = measure_(row.arguments);
    if (is_first || alone > kLongestCommand) return alone;
    std::vector<std::string> twice = row.arguments;
    twice.insert(twice.end(), row.arguments.begin(), row.arguments.end());
    return std::max(measure_(twice), alone + 1) - alone;
  }

  // Returns how many of the waiting rows make the next job. A row with a defect gets a job of its own, and so
  // does one that represents a finished job.
  std::size_t gather() {
    constexpr std::size_t kRoomForNumbers = 1024;  // {#}, {%} and {n} are not measured exactly.
    std::size_t count = 0;
    for (std::size_t size = kRoomForNumbers; count < most_; ++count) {
      if (count == waiting_.size() && !read_another()) return share_the_last(count);
      if (!waiting_[count].defect.empty() || waiting_[count].held != 0)
        return std::max<std::size_t>(count, 1);
      if (most_ > 1) size += cost(waiting_[count], count == 0);
      if (count > 0 && size > kLongestCommand) break;
    }
    return count;
  }

  std::size_t share_the_last(std::size_t count) {
    if (!grouping_.fill || grouping_.rows || most_ != std::string::npos || count == 0) return count;
    return most_ = (count + slots_ - 1) / slots_;
  }

  std::unique_ptr<JobList> rows_;
  RowGrouping grouping_;
  std::size_t most_;
  unsigned slots_;
  CommandSizer measure_;
  std::deque<Job> waiting_;
  bool ended_ = false;
  std::uint64_t seq_ = 0;
};

class UngroupedJobs final : public JobList {
 public:
  explicit UngroupedJobs(std::unique_ptr<JobList> jobs) : jobs_(std::move(jobs)) {}

  std::optional<Job> next() override {
    if (taken_ == rows_.size()) {
      const std::optional<Job> job = jobs_->next();
      if (!job) return std::nullopt;
      rows_ = rows_of_job(*job);
      taken_ = 0;
    }
    return std::move(rows_[taken_++]);
  }

 private:
  std::unique_ptr<JobList> jobs_;
  std::vector<Job> rows_;
  std::size_t taken_ = 0;
};

constexpr std::size_t kLongestPipedLine = 1 << 30;

class BlockJobs final : public JobList {
 public:
  BlockJobs(std::vector<std::unique_ptr<sys::Source>> inputs, BlockOptions block_options)
      : inputs_(std::move(inputs)), options_(std::move(block_options)) {}

  std::optional<Job> next() override {
    if (seq_ == 0 && options_.header) header_ = take(end_of_records(1));
    const std::string_view block =
        take(options_.records ? end_of_records(*options_.records) : end_of_block());
    if (block.empty()) return std::nullopt;
    ++seq_;
    Job job{.seq = seq_, .logged_seq = seq_, .block = header_};
    job.block += block;
    return job;
  }

 private:
  std::string_view rest() const { return std::string_view(held_).substr(used_); }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest().substr(0, size);
    used_ += taken.size();
    return taken;
  }

  bool fill() {
    held_.erase(0, std::exchange(used_, 0));
    for (char block[1 << 16]; current_ < inputs_.size(); ++current_) {
      if (const std::size_t size = inputs_[current_]->read(block)) return held_.append(block, size), true;
    }
    return false;
  }

  // Returns the offset after the first delimiter at or after `from`, or else the end of the input.
  std::size_t end_of_record(std::size_t from) {
    const std::string& delimiter = options_.delimiter;
    for (const std::size_t start = from;;) {
      const std::size_t found = rest().find(delimiter, from);
      if (found != std::string::npos) return found + delimiter.size();
      from = std::max(from + delimiter.size(), rest().size() + 1) - delimiter.size();
      if (from - start > kLongestPipedLine) sys::fail("--pipe: a line is longer than the limit of 1G");
      if (!fill()) return rest().size();
    }
  }

  std::size_t end_of_records(std::size_t count) {
    std::size_t end = 0;
    for (; count > 0 && (end < rest().size() || fill()); --count) end = end_of_record(end);
    return end;
  }

  std::size_t end_of_block() {
    while (rest().size() < options_.bytes) {
      if (!fill()) return rest().size();
    }
    const std::size_t last = rest().substr(0, options_.bytes).rfind(options_.delimiter);
    return end_of_record(last == std::string::npos ? 0 : last);
  }

  std::vector<std::unique_ptr<sys::Source>> inputs_;
  std::size_t current_ = 0;
  BlockOptions options_;
  std::string header_;
  std::string held_;
  std::size_t used_ = 0;
  std::uint64_t seq_ = 0;
};

}  // namespace

std::unique_ptr<JobList> jobs_of_rows(std::unique_ptr<RowSource> rows) {
  return std::make_unique<RowJobs>(std::move(rows));
}

std::unique_ptr<JobList> grouped(std::unique_ptr<JobList> rows, RowGrouping grouping, unsigned slots,
                                 CommandSizer measure) {
  return std::make_unique<GroupedJobs>(std::move(rows), grouping, slots, std::move(measure));
}

std::unique_ptr<JobList> ungrouped(std::unique_ptr<JobList> jobs) {
  return std::make_unique<UngroupedJobs>(std::move(jobs));
}

std::vector<Job> rows_of_job(const Job& job) {
  std::vector<Job> rows;
  auto first = job.arguments.begin();
  for (const auto& [seq, count] : job.members) {
    const auto last = first + static_cast<std::ptrdiff_t>(count);
    rows.push_back({.seq = seq,
                    .logged_seq = seq,
                    .arguments = std::vector<std::string>(first, last),
                    .defect = job.defect,
                    .log_line = job.log_line});
    first = last;
  }
  return rows;
}

std::unique_ptr<JobList> jobs_of_blocks(std::vector<std::unique_ptr<sys::Source>> inputs,
                                        BlockOptions block_options) {
  return std::make_unique<BlockJobs>(std::move(inputs), std::move(block_options));
}

}  // namespace millrace::batch

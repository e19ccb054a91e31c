#include "batch/input/sources.hpp"

#include <algorithm>
#include <filesystem>

#include "batch/spool.hpp"
#include "launch/message.hpp"
#include "sys/error.hpp"
#include "sys/text/text.hpp"

namespace millrace::batch {
namespace {

Row joined(Row left, const Row& right) {
  left.values.insert(left.values.end(), right.values.begin(), right.values.end());
  if (left.defect.empty()) left.defect = right.defect;
  return left;
}

// Rows that start again after their end.
class Replay {
 public:
  explicit Replay(std::unique_ptr<Rows> rows) : rows_(std::move(rows)) {}

  std::optional<Row> next() {
    if (rows_) {
      std::optional<Row> row = rows_->next();
      if (row) seen_.append_record(launch::encode(*row));
      if (!row) rows_.reset();
      return row;
    }
    if (offset_ < seen_.size()) return launch::decode<Row>(seen_.read_record(offset_));
    offset_ = 0;
    return std::nullopt;
  }

  bool ended_once() const { return !rows_; }
  bool is_empty() const { return ended_once() && seen_.empty(); }

 private:
  std::unique_ptr<Rows> rows_;
  Spool seen_;
  std::uint64_t offset_ = 0;
};

class Product final : public Rows {
 public:
  Product(std::unique_ptr<Rows> outer, std::unique_ptr<Rows> inner)
      : outer_(std::move(outer)), inner_(std::move(inner)) {}

  std::optional<Row> next() override {
    while (!inner_.is_empty() && (current_ || (current_ = outer_->next()))) {
      if (const auto row = inner_.next()) return joined(*current_, *row);
      current_.reset();
    }
    return std::nullopt;
  }

 private:
  std::unique_ptr<Rows> outer_;
  Replay inner_;
  std::optional<Row> current_;
};

// Ends with the shorter list.
class Pairs final : public Rows {
 public:
  Pairs(std::unique_ptr<Rows> left, std::unique_ptr<Rows> right)
      : left_(std::move(left)), right_(std::move(right)) {}

  std::optional<Row> next() override {
    const auto left = left_->next();
    const auto right = left ? right_->next() : std::nullopt;
    return right ? std::optional(joined(*left, *right)) : std::nullopt;
  }

 private:
  std::unique_ptr<Rows> left_;
  std::unique_ptr<Rows> right_;
};

// Ends with the longest list, and the others start again until then.
class Linked final : public Rows {
 public:
  explicit Linked(std::vector<std::unique_ptr<Rows>> lists) {
    for (auto& list : lists) lists_.emplace_back(std::move(list));
  }

  std::optional<Row> next() override {
    Row all;
    for (Replay& list : lists_) {
      std::optional<Row> row = list.next();
      if (!row) row = list.next();
      all = joined(std::move(all), row.value_or(Row{{""}}));
    }
    return std::ranges::all_of(lists_, &Replay::ended_once) ? std::nullopt : std::optional(all);
  }

 private:
  std::vector<Replay> lists_;
};

// Gives every row its header's width, so that no value lands under another column's name.
class UnderHeader final : public Rows {
 public:
  UnderHeader(std::unique_ptr<Rows> rows, std::size_t width) : rows_(std::move(rows)), width_(width) {}

  std::optional<Row> next() override {
    std::optional<Row> row = rows_->next();
    if (!row) return row;
    while (row->values.size() > width_ && row->values.back().empty()) row->values.pop_back();
    if (row->values.size() <= width_) {
      row->values.resize(width_);
    } else if (row->defect.empty()) {
      row->defect = fmt::format("its row has {} columns and the header has {}", row->values.size(), width_);
    }
    return row;
  }

 private:
  std::unique_ptr<Rows> rows_;
  std::size_t width_;
};

std::unique_ptr<Rows> take_header(std::unique_ptr<Rows> rows, std::vector<std::string>& names) {
  const std::optional<Row> header = rows->next();
  if (!header) return rows;
  if (!header->defect.empty()) sys::fail("{}", header->defect);
  for (const std::string& name : header->values) names.emplace_back(sys::trim(name));
  return std::make_unique<UnderHeader>(std::move(rows), header->values.size());
}

}  // namespace

bool can_be_read_twice(const InputSettings& settings) {
  return std::ranges::all_of(settings.sources, [](const InputSource& source) {
    std::error_code reported_on_opening;
    return source.path.empty() || std::filesystem::is_regular_file(
                                      source.path == "-" ? "/dev/stdin" : source.path, reported_on_opening);
  });
}

Table open_table(const InputSettings& settings, const Flag& stop) {
  const std::vector<InputSource>& sources = settings.sources;
  Table table;
  std::vector<std::unique_ptr<Rows>> lists;
  for (std::size_t n = 0; n < sources.size(); ++n) {
    const InputSource& source = sources[n];
    RowFormat format = settings.format;
    // To skip a line would pair the following ones wrongly.
    format.keeps_blank_lines = settings.link || source.linked_to_previous ||
                               (n + 1 < sources.size() && sources[n + 1].linked_to_previous);
    auto rows = source.path.empty() ? rows_of_words(source.words, format)
                                    : read_rows(open_input(source.path, stop), format);
    if (format.header) rows = take_header(std::move(rows), table.column_names);
    if (source.linked_to_previous && !lists.empty()) {
      lists.back() = std::make_unique<Pairs>(std::move(lists.back()), std::move(rows));
    } else {
      lists.push_back(std::move(rows));
    }
  }
  if (settings.link && lists.size() > 1) {
    table.rows = std::make_unique<Linked>(std::move(lists));
    return table;
  }
  for (auto& list : lists) {
    table.rows =
        table.rows ? std::make_unique<Product>(std::move(table.rows), std::move(list)) : std::move(list);
  }
  return table;
}

}  // namespace millrace::batch

#pragma once

#include "mapreduce/aggregate/group_table.hpp"
#include "mapreduce/text/data_row_reader.hpp"

namespace millrace::mapreduce {

// The built-in map stage for --key and --value: it picks columns from the rows of one split.
class ColumnMapper {
 public:
  ColumnMapper(const Job& job, const InputFile& input, const FileHeader& header, LineReader& lines);

  // Adds each row's values to the group of its key.
  void aggregate(GroupTable& groups);

  // Emits a record for each row: the key columns and then the value columns, as one line.
  void project(Collector& collector);

 private:
  static constexpr std::size_t kNoColumn = SIZE_MAX;

  const RowReader& row() const { return data_.row(); }
  bool next_row();
  [[noreturn]] void refuse_row() const;
  void require_no_total_row() const;
  std::string hint_at_header() const;
  std::string_view key();
  void append_cell(std::string_view cell);

  const Job& job_;
  const InputFile& input_;
  const FileHeader& header_;
  const LineReader& lines_;
  DataRowReader data_;
  std::vector<std::size_t> key_columns_;
  std::vector<std::size_t> value_columns_;
  std::size_t min_fields_ = 1;
  std::size_t max_fields_ = SIZE_MAX;
  bool trims_;
  bool escapes_;
  bool last_row_is_total_ = false;
  PageBuffer line_{1024};
  std::size_t line_size_ = 0;
};

}  // namespace millrace::mapreduce

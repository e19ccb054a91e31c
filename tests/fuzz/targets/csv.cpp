// CSV. MapReduce's vectorised reader must find the rows that the general parser finds.

#include "sys/csv.hpp"

#include "batch/input/records.hpp"
#include "fuzz.hpp"
#include "mapreduce/text/columns.hpp"
#include "streams.hpp"

namespace millrace::fuzz {
namespace {

void read_as_mapreduce(std::string_view text) {
  const mapreduce::Input input{.name = "input", .path = as_file(text), .size = text.size()};
  mapreduce::Activity activity;
  mapreduce::LineReader lines(input, 0, input.size, activity);
  mapreduce::RowReader rows(lines, {.separator = ',', .csv = true});
  sys::CsvParser general;
  while (rows.next()) {
    const std::string_view row = rows.text();
    if (row.ends_with("\r\n")) continue;  // One CR has been taken for the line's end already.
    require(sys::csv_record_end(row, ',') == row.size(), "both ways to find a row's end agree");
    require(accepts([&] { general.parse(row); }) && std::ranges::equal(general.fields(), rows.fields()),
            "both parsers find the same fields");
  }
}

}  // namespace

void exercise(std::string_view input) {
  accepts([&] { read_as_mapreduce(input); });
  const auto rows = batch::read_rows(std::make_unique<test::Trickle>(std::string(input), 7), {.csv = true});
  while (rows->next()) continue;
}

}  // namespace millrace::fuzz

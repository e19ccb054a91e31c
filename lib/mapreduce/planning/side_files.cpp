#include "mapreduce/planning/side_files.hpp"

#include <algorithm>
#include <optional>
#include <string_view>

#include "sys/error.hpp"

namespace millrace::mapreduce {
namespace {

using Entries = std::vector<std::string>;

bool is_never_data(std::string_view name) {
  constexpr std::string_view kNames[] = {"_SUCCESS", "_temporary", "Thumbs.db", "desktop.ini"};
  return name.starts_with('.') || std::ranges::count(kNames, name) > 0 ||
         name.ends_with("._COPYING_") ||                  // An upload to HDFS that has not ended.
         name.ends_with(":Zone.Identifier") ||            // Windows' note on a download.
         name.starts_with("~$") ||                        // Office's lock on an open file.
         (name.starts_with('#') && name.ends_with('#'));  // Emacs' unsaved changes.
}

bool is_job_metadata(std::string_view name) {
  return name == "_logs" || name == "_metadata" || name == "_common_metadata" ||
         name.starts_with("_started_") || name.starts_with("_committed_");
}

// Whether a name shows that Hadoop or Spark wrote the directory, as part-r-00000 and day=2026-05-04 do.
bool is_job_output(std::string_view name) {
  const bool is_part = name.starts_with("part-") && name.find("0000") != std::string_view::npos;
  return name == "_SUCCESS" || name == "_temporary" || is_part || name.find('=') != std::string_view::npos;
}

// The entry whose name is `name` without `suffix`, if there is one.
std::optional<std::string_view> original_of(std::string_view name, std::string_view suffix,
                                            const Entries& entries) {
  if (!name.ends_with(suffix)) return std::nullopt;
  name.remove_suffix(suffix.size());
  return std::binary_search(entries.begin(), entries.end(), name) ? std::optional(name) : std::nullopt;
}

}  // namespace

Entries data_entries(const std::string& directory, const Entries& entries) {
  const bool holds_job_output = std::ranges::any_of(entries, is_job_output);
  Entries data;
  for (const std::string& name : entries) {
    if (is_never_data(name) || (is_job_metadata(name) && holds_job_output)) continue;
    const auto refuse = [&](std::string_view doubt) {
      sys::fail("{}: {} {}: move it, or name the inputs one by one or with --files-from", directory, name,
                doubt);
    };
    if (is_job_metadata(name)) refuse("may be what Hadoop leaves beside its output");
    if (name == "_delta_log" || name == "_spark_metadata")
      refuse("says which of the files here count, and cannot be read");
    for (const std::string_view suffix : {"~", ".bak", ".orig"}) {
      if (const auto original = original_of(name, suffix, entries))
        refuse(fmt::format("may be a backup of {}", *original));
    }
    data.push_back(name);
  }
  return data;
}

void refuse_matched_side_directories(const std::vector<std::string>& operands) {
  for (const std::string& operand : operands) {
    const std::size_t start = operand.rfind('/') + 1;
    const std::string_view name = std::string_view(operand).substr(start);
    if (name != "_temporary" && name != "_logs") continue;
    const std::string parts = operand.substr(0, start) + "part-";
    if (std::ranges::none_of(operands, [&](const std::string& each) { return each.starts_with(parts); }))
      continue;
    sys::fail(
        "{0} is what Hadoop leaves beside its output: name only the directory above it, or write {0}/ to "
        "read it",
        operand);
  }
}

}  // namespace millrace::mapreduce

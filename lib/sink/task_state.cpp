#include "sink/task_state.hpp"

#include "changes/codec/record_json.hpp"
#include "changes/position.hpp"
#include "sys/error.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {
namespace {

constexpr unsigned kVersion = 1;

void append_field(std::string& out, std::string_view name, std::string_view text) {
  out += fmt::format(",\"{}\":", name);
  sys::append_json_string(out, text);
}

void append_field(std::string& out, std::string_view name, const std::vector<std::string>& texts) {
  out += fmt::format(",\"{}\":[", name);
  for (const std::string& text : texts) {
    if (out.back() != '[') out += ',';
    sys::append_json_string(out, text);
  }
  out += ']';
}

}  // namespace

bool TaskState::has_unfinished_copy() const {
  return is_copying() || changes::PositionParts::split(position).has_unfinished_copy();
}

std::string TaskState::encode() const {
  std::string out =
      fmt::format(R"({{"version":{},"commits":{},"statements_done":{})", kVersion, commits, statements_done);
  append_field(out, "writer", writer);
  append_field(out, "position", position);
  append_field(out, "snapshot", snapshot);
  append_field(out, "include", include);
  append_field(out, "exclude", exclude);
  append_field(out, "renames", renames);
  hiding.append_fields(out);
  if (!ops.empty()) append_field(out, "ops", ops);
  if (is_narrowed) out += R"(,"narrowed":true)";
  return out + '}';
}

TaskState TaskState::decode(std::string_view text) {
  changes::Json json;
  try {
    json = changes::Json::parse(text);
  } catch (const sys::Error& error) {
    sys::fail("the task's state on the target is damaged: {}", error.what());
  }
  const auto version = sys::to_number<unsigned>(json["version"].text);
  if (version > kVersion) {
    sys::fail("the task's state has version {}, and this program reads version {}; upgrade Millrace",
              *version, kVersion);
  }
  const auto commits = sys::to_number<std::uint64_t>(json["commits"].text);
  if (!version || !commits) sys::fail("the task's state on the target is damaged: it lacks a field");
  return {*commits,
          json["writer"].text,
          json["position"].text,
          json["snapshot"].text,
          json["include"].texts(),
          json["exclude"].texts(),
          json["renames"].texts(),
          sys::to_number<std::uint64_t>(json["statements_done"].text).value_or(0),
          changes::Hiding::from_fields(json),
          json["ops"].texts(),
          json["narrowed"].is_true()};
}

}  // namespace millrace::sink

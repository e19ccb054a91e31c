#include "sink/task_state.hpp"

#include <algorithm>
#include <array>

#include "changes/codec/json.hpp"
#include "changes/position.hpp"
#include "sys/error.hpp"
#include "sys/text/json_writer.hpp"
#include "sys/text/text.hpp"

namespace millrace::sink {
namespace {

constexpr unsigned kVersion = 1;
constexpr std::array<std::string_view, 4> kStageNames = {"", "adding", "closed", "done"};

CutOver decode_cut_over(const changes::Json& json) {
  const auto* stage = std::ranges::find(kStageNames, json["stage"].text);
  if (stage == kStageNames.end())
    sys::fail("the task's state on the target is damaged: it has an unknown stage");
  return {static_cast<CutOver::Stage>(stage - kStageNames.begin()), json["triggers"].texts(),
          json["events"].texts(), json["way_back"].text, json["accounts"].is_true()};
}

}  // namespace

std::string DamagedTable::describe() const {
  return fmt::format(
      "{}; a stream that a server sends --from the task's --position will copy it again. Without a server, "
      "put back the rows that it had at that position, and then run on the target: {}",
      cause, reset);
}

void CutOver::require_open() const {
  if (is_closed())
    sys::fail(
        "the task was closed by --finish, and its tables now belong to the application; to copy again, use "
        "another --task and empty tables");
  if (stage == Stage::adding)
    sys::fail(
        "a --finish of the task was interrupted; run it again, which completes it, or reopens the task if "
        "the source has moved on");
}

bool TaskState::has_unfinished_copy() const {
  return is_copying() || changes::PositionParts::split(position).has_unfinished_copy();
}

std::string TaskState::encode() const {
  sys::JsonWriter json;
  json.begin_object().field("version", kVersion).field("commits", commits);
  json.field("statements_done", statements_done).field("writer", writer);
  json.field("position", position).field("snapshot", snapshot);
  json.field("include", include).field("exclude", exclude).field("renames", renames);
  redaction.write_fields(json);
  json.field_unless_empty("ops", ops).field_unless_empty("statements_position", statements_position);
  if (is_narrowed) json.field("narrowed", true);
  json.field_unless_empty("recopy", recopy).field_unless_empty("stopped_at", stopped_at);
  if (skips_stop) json.field("skips_stop", true);
  if (!former_filters.empty()) {
    json.key("former_filters").begin_array();
    for (const changes::TaskFilter& filter : former_filters)
      json.begin_object().field("include", filter.include).field("exclude", filter.exclude).end_object();
    json.end_array();
  }
  json.field_unless_empty("mappings", mappings);
  if (cut_over.stage != CutOver::Stage::none) {
    json.key("cut_over").begin_object().field("stage", kStageNames[static_cast<std::size_t>(cut_over.stage)]);
    json.field_unless_empty("triggers", cut_over.triggers).field_unless_empty("events", cut_over.events);
    json.field_unless_empty("way_back", cut_over.way_back)
        .field("accounts", cut_over.has_accounts)
        .end_object();
  }
  if (!undone.empty()) {
    json.key("undone").begin_array();
    for (const auto& [from, until, digest] : undone)
      json.begin_object().field("from", from).field("until", until).field("digest", digest).end_object();
    json.end_array();
  }
  return json.end_object().text();
}

TaskState TaskState::decode(std::string_view text) {
  changes::Json json;
  try {
    json = changes::Json::parse(text);
  } catch (const sys::Error& error) {
    sys::fail("the task's state on the target is damaged: {}", error.what());
  }
  const auto version = sys::to_number<unsigned>(json["version"].text);
  sys::require_known_version("the task's state", version.value_or(0), kVersion);
  const auto commits = sys::to_number<std::uint64_t>(json["commits"].text);
  if (!version || !commits) sys::fail("the task's state on the target is damaged: it lacks a field");
  std::vector<changes::TaskFilter> former_filters;
  for (const changes::Json& filter : json["former_filters"].children)
    former_filters.push_back({filter["include"].texts(), filter["exclude"].texts()});
  std::vector<UndoneRange> undone;
  for (const changes::Json& range : json["undone"].children)
    undone.push_back({range["from"].text, range["until"].text, range["digest"].text});
  return {*commits,
          json["writer"].text,
          json["position"].text,
          json["snapshot"].text,
          json["include"].texts(),
          json["exclude"].texts(),
          json["renames"].texts(),
          sys::to_number<std::uint64_t>(json["statements_done"].text).value_or(0),
          changes::Redaction::from_fields(json),
          json["ops"].texts(),
          json["narrowed"].is_true(),
          json["statements_position"].text,
          std::move(former_filters),
          json["recopy"].texts(),
          json["stopped_at"].text,
          json["skips_stop"].is_true(),
          json["mappings"].texts(),
          decode_cut_over(json["cut_over"]),
          std::move(undone)};
}

}  // namespace millrace::sink

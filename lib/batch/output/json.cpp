#include "batch/output/json.hpp"

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/json_writer.hpp"

namespace millrace::batch {
namespace {

// Appends the inside of a JSON string, with U+FFFD for each byte that is not UTF-8. True if there was none.
bool append_text(std::string& out, std::string_view bytes) {
  const bool is_exact = sys::is_utf8(bytes);
  std::string quoted;
  is_exact ? sys::append_json_string(quoted, bytes)
           : sys::append_json_string(quoted, sys::replace_invalid_utf8(bytes));
  out.append(quoted, 1, quoted.size() - 2);
  return is_exact;
}

void append_stream(sys::SpillBuffer& json, std::string_view name, const sys::SpillBuffer& content) {
  constexpr std::size_t kBlock = 3 << 14;  // Whole groups of base64.
  bool is_exact = true;
  json.append(fmt::format(",\"{}\":\"", name));
  for (std::uint64_t at = 0; at < content.size();) {
    const std::string block = content.read_at(at, kBlock + 3);
    std::size_t size = std::min(block.size(), kBlock);
    while (size < block.size() && (block[size] & 0xc0) == 0x80) ++size;  // To the end of the character.
    std::string text;
    is_exact &= append_text(text, std::string_view(block).substr(0, size));
    json.append(text);
    at += size;
  }
  if (!is_exact) json.append(fmt::format("\",\"{}_base64\":\"", name));
  for (std::uint64_t at = 0; !is_exact && at < content.size(); at += kBlock) {
    std::string text;
    sys::append_base64(text, content.read_at(at, kBlock));
    json.append(text);
  }
  json.append("\"");
}

}  // namespace

sys::SpillBuffer job_as_json(const Job& job, bool single_input, const std::string& command,
                             const Outcome& outcome, const JobOutput& output) {
  sys::JsonWriter head(sys::JsonWriter::InvalidText::replace);
  head.begin_object().field("seq", job.seq).key("input");
  single_input ? head.value(job.arguments.front()) : head.value(job.arguments);
  head.field("command", command).field("exit", outcome.exit_code).field("signal", outcome.signal);
  head.key("seconds").raw(fmt::format("{:.3f}", std::chrono::duration<double>(outcome.runtime).count()));
  // The output may not fit in memory, so it is added in blocks.
  sys::SpillBuffer json;
  json.append(head.text());
  append_stream(json, "stdout", output.streams[0]);
  append_stream(json, "stderr", output.streams[1]);
  json.append("}\n");
  return json;
}

}  // namespace millrace::batch

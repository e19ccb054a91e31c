#include "govern/store/backup.hpp"

#include "govern/limits/state.hpp"
#include "govern/store/files.hpp"
#include "govern/store/format.hpp"
#include "govern/store/recovery.hpp"
#include "sys/directory.hpp"
#include "sys/files.hpp"

namespace millrace::govern {
namespace {

using Survives = sys::AtomicFile::Survives;

// A rate that recovers sooner is not worth a second write in each call.
constexpr Duration kSlowRate = std::chrono::minutes(1);

// Holders, counts and fences are left out, so most calls leave the backup alone.
std::optional<Entry> lasting_part(Kind kind, const std::optional<Entry>& entry, Instant now) {
  if (!entry || kind == Kind::policy || kind == Kind::setting) return entry;
  const State state = State::decode({.now = now, .entries = {entry}}, 0);
  State lasting;
  lasting.done_at = state.done_at;
  lasting.window = state.window;
  if (state.breaker.is_open()) lasting.breaker = state.breaker;
  if (state.bucket.full_at > now + kSlowRate) {
    lasting.bucket = state.bucket;
    lasting.interval = state.interval;
  }
  if (!lasting.encode()) return std::nullopt;
  lasting.kept_until = state.kept_until;
  return lasting.encode();
}

std::optional<Unsealed> read_record(const std::string& path, Kind kind, Instant now) try {
  const auto bytes = read_if_there(path);
  return bytes ? unseal(*bytes, kind, now, path) : std::nullopt;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace

Backup::Backup(const std::string& backups, const std::string& store)
    : directory_(backups.empty() ? "" : backups + '/' + digest(store)) {}

bool Backup::covers(Kind kind) const { return is_restorable(kind) && !directory_.empty(); }

std::optional<Entry> Backup::read(const Key& key, Instant now) const {
  const auto record =
      covers(key.kind) ? read_record(path_of(file_name_of(key)), key.kind, now) : std::nullopt;
  return record ? std::optional(record->entry) : std::nullopt;
}

void Backup::update(const Key& key, const std::optional<Entry>& before, const std::optional<Entry>& after,
                    Instant now) const try {
  if (!covers(key.kind)) return;
  const auto lasting = lasting_part(key.kind, after, now);
  // Another user of the store may have changed the record. A limit's next use makes up for that.
  const auto is_out_of_date = [&] { return lasting && is_durable(key.kind) && read(key, now) != lasting; };
  if (lasting == lasting_part(key.kind, before, now) && !is_out_of_date()) return;
  const std::string path = path_of(file_name_of(key));
  if (lasting) {
    make_private_directories(directory_);
    replace_private_file(path, seal(key, *lasting),
                         is_durable(key.kind) ? Survives::power_loss : Survives::process_crash);
  } else {
    sys::remove_file(path);
  }
} catch (const sys::SystemError&) {
  // The store itself has the record.
}

std::vector<std::string> Backup::list(Kind kind, Instant now) const try {
  if (!covers(kind)) return {};
  std::vector<std::string> names;
  for (const std::string& file_name : sys::list_directory(directory_)) {
    if (!file_name.starts_with(name_of(kind))) continue;
    if (auto record = read_record(path_of(file_name), kind, now)) names.push_back(std::move(record->name));
  }
  return names;
} catch (const sys::SystemError&) {
  return {};
}

void Backup::remove_expired(Instant now) const try {
  if (directory_.empty()) return;
  for (const std::string& file_name : sys::list_directory(directory_)) {
    const std::string path = path_of(file_name);
    if (expiry_of(read_if_there(path).value_or("")) <= now) sys::remove_file(path);
  }
} catch (const sys::SystemError&) {
  // The next sweep tries again.
}

}  // namespace millrace::govern

#include "govern/store/format.hpp"

// Compiled in, because loading one more library would cost each short-lived process more than its hashing.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "sys/encoding.hpp"
#include "sys/text.hpp"

namespace millrace::govern {
namespace {

constexpr std::string_view kMagic = "govern";
constexpr std::uint64_t kVersion = 1;

struct Header {
  std::uint64_t version = 0;  // 0 if it cannot be read.
  Instant expires = kNever;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
};

Header header_of(std::string_view bytes) {
  const auto words = sys::split(bytes.substr(0, bytes.find('\n')), ' ');
  if (words.size() < 2 || words[0] != kMagic) return {};
  const std::uint64_t version = sys::to_number<std::uint64_t>(words[1]).value_or(0);
  if (version != kVersion) return {.version = version};
  if (words.size() != 5) return {};
  const auto expires = sys::to_number<Instant::rep>(words[2]);
  const auto size = sys::to_number<std::uint64_t>(words[3]);
  const auto checksum = sys::to_number<std::uint64_t>(words[4]);
  if (!expires || !size || !checksum) return {};
  return {version, Instant(*expires), *size, *checksum};
}

Instant revision_in(std::string_view trailer) {
  const auto words = sys::split(trailer.substr(0, trailer.find('\n')), ' ');
  if (words.size() != 2 || words[0] != "revision") return {};
  return Instant(sys::to_number<Instant::rep>(words[1]).value_or(0));
}

[[noreturn]] void fail_row(std::string_view tag) {
  throw StoreError(fmt::format("the store holds a malformed '{}' row", escape(tag)));
}

}  // namespace

std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"policy",  "setting", "once",   "state",
                                         "service", "cache",   "flight", "epoch"};
  return kNames[static_cast<std::size_t>(kind)];
}

bool is_durable(Kind kind) { return kind == Kind::policy || kind == Kind::setting || kind == Kind::once; }

std::string seal(const Key& key, const Entry& entry) {
  const std::string body = escape(key.name) + '\n' + entry.value;
  std::string bytes;
  append_row(bytes, kMagic, kVersion, entry.expires, body.size(), checksum_of(body));
  bytes += body;
  if (entry.revision != Instant{}) append_row(bytes, "revision", entry.revision);
  return bytes;
}

std::optional<Unsealed> unseal(std::string_view bytes, Kind kind, Instant now, std::string_view place) {
  const Header header = header_of(bytes);
  if (header.version > kVersion) {
    throw StoreError(
        fmt::format("{} has format version {}, and this release reads up to {}: upgrade Millrace", place,
                    header.version, kVersion));
  }
  const std::string_view body = bytes.substr(bytes.find('\n') + 1, header.size);
  const std::size_t name_end = body.find('\n');
  auto name = unescape(body.substr(0, name_end));
  if (header.version == 0 || checksum_of(body) != header.checksum || name_end == body.npos || !name) {
    if (!is_durable(kind)) return std::nullopt;
    throw StoreError(fmt::format("{} is damaged: remove it, and store that {} again", place, name_of(kind)));
  }
  if (header.expires <= now) return std::nullopt;
  const Instant revision = revision_in({body.end(), bytes.end()});
  return Unsealed{std::move(*name), {std::string(body.substr(name_end + 1)), header.expires, revision}};
}

Instant expiry_of(std::string_view bytes) { return header_of(bytes).expires; }

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char& byte : text) {
    if (static_cast<unsigned char>(byte) > ' ' && byte != '%' && byte != '\x7f') {
      escaped += byte;
    } else {
      sys::append_hex(escaped += '%', {&byte, 1});
    }
  }
  return escaped;
}

std::optional<std::string> unescape(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
        return std::nullopt;
      at += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

Row::Row(std::string_view line) {
  const auto words = sys::split(line, ' ');
  for (const std::string_view word : words) {
    auto plain = unescape(word);
    if (!plain) fail_row(words.front());
    words_.push_back(std::move(*plain));
  }
}

std::string Row::text() {
  if (next_ == words_.size()) fail_row(tag());
  return std::move(words_[next_++]);
}

std::uint64_t Row::number() {
  const auto number = sys::to_number<std::uint64_t>(text());
  if (!number) fail_row(tag());
  return *number;
}

std::vector<Row> rows_of(const std::optional<Entry>& entry) {
  std::vector<Row> rows;
  if (!entry) return rows;
  for (const std::string_view line : sys::split(entry->value, '\n')) {
    if (!line.empty()) rows.emplace_back(line);
  }
  return rows;
}

void append_word(std::string& out, std::string_view text) { (out += ' ') += escape(text); }
void append_word(std::string& out, std::uint64_t number) { sys::append_number(out += ' ', number); }
void append_word(std::string& out, Duration time) {
  append_word(out, static_cast<std::uint64_t>(time.count()));
}

std::uint64_t checksum_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace millrace::govern

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "govern/store/store.hpp"

// How records are stored, the same in a file and in Redis:
//
//   govern VERSION EXPIRES SIZE CHECKSUM \n NAME \n VALUE [revision TIME \n]
//
// SIZE and CHECKSUM cover NAME \n VALUE. Other bytes than a revision after that mean nothing. Numbers are
// decimal, and times are nanoseconds since the Unix epoch. Most values are rows: lines of words, of which the
// first says what the row is. In NAME and in words, '%', spaces and control characters are written as %XX.
namespace millrace::govern {

std::string_view name_of(Kind kind);

// Whether records of this kind must survive a power loss. The others change with every call.
bool is_durable(Kind kind);

std::string seal(const Key& key, const Entry& entry);

struct Unsealed {
  std::string name;
  Entry entry;
};

// Nothing if it has expired, or was damaged and is not durable. Other damage and a newer version are errors,
// in which `place` stands for the record.
std::optional<Unsealed> unseal(std::string_view bytes, Kind kind, Instant now, std::string_view place);

// From the first line alone. Records that cannot be read never expire.
Instant expiry_of(std::string_view bytes);

std::string escape(std::string_view text);
std::optional<std::string> unescape(std::string_view text);

class Row {
 public:
  explicit Row(std::string_view line);
  const std::string& tag() const { return words_.front(); }

  // Each takes the next word.
  std::string text();
  std::uint64_t number();
  Duration time() { return Duration(static_cast<Duration::rep>(number())); }

 private:
  std::vector<std::string> words_;
  std::size_t next_ = 1;
};

std::vector<Row> rows_of(const std::optional<Entry>& entry);

void append_word(std::string& out, std::string_view text);
void append_word(std::string& out, std::uint64_t number);
void append_word(std::string& out, Duration time);

template <typename... Words>
void append_row(std::string& out, std::string_view tag, const Words&... words) {
  out += tag;
  (append_word(out, words), ...);
  out += '\n';
}

// 64 bits of XXH3.
std::uint64_t checksum_of(std::string_view bytes);

// 128 bits of XXH3, as hexadecimal digits.
std::string digest(std::string_view bytes);

}  // namespace millrace::govern

#include "changes/codec/charset.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "sys/error.hpp"
#include "sys/text/encoding.hpp"

namespace millrace::changes {
namespace {

// The servers' tables differ from glibc's in a few places, and the stream shows what the server would.

// A ByteRun gives the characters of consecutive bytes from `first` on, in a single-byte set.
struct ByteRun {
  unsigned char first;
  std::u32string_view characters;
};

// A Replacement gives `count` code points that the server uses in place of glibc's, in a multi-byte set.
struct Replacement {
  char32_t glibc;
  char32_t server;
  char32_t count = 1;
};

constexpr ByteRun kArmscii8[] = {{0xa1, U"\u2741\u00a7"}, {0xad, U"\u055f"}, {0xfe, U"\u2019"}};
constexpr ByteRun kCp866[] = {{0xfc, U"\u207f\u00b2"}};
constexpr ByteRun kDec8[] = {{0xa0, U"\u00a0"}};
constexpr ByteRun kGeostd8[] = {{0x80, U"\u20ac"}, {0xfd, U"\u2116"}};
constexpr ByteRun kGreek[] = {{0xa1, U"\u02bd\u02bc"}};
constexpr ByteRun kHebrew[] = {{0xaf, U"\u203e"}};
constexpr ByteRun kKeybcs2[] = {{0x80, U"ČüéďäĎŤčěĚĹÍľĺÄÁÉžŽôöÓůÚýÖÜŠĽÝŘťáíóúňŇŮÔšřŕŔ"}};
constexpr ByteRun kKoi8u[] = {{0x95, U"\u2022"}};
constexpr ByteRun kLatin1[] = {{0x81, U"\x81"}, {0x8d, U"\x8d"}, {0x8f, U"\x8f\x90"}, {0x9d, U"\x9d"}};
constexpr ByteRun kMacroman[] = {{0xc6, U"\u2206"}, {0xf0, U"\uf8ff"}};
constexpr ByteRun kSwe7[] = {{0x24, U"$"}};

constexpr Replacement kSjis[] = {{0x00a5, U'\\'}, {0x203e, U'~'}};
constexpr Replacement kBig5[] = {
    {0x00af, 0x203e},     {0x2027, 0x2022},     {0x2215, 0xff0f},    {0x2295, 0x2641},
    {0x2299, 0x2609},     {0xf6b1, 0x30fe},     {0xf6b2, 0x309d, 2}, {0xf6b4, 0x3005},
    {0xf6b5, 0x3041, 83}, {0xf708, 0x30a1, 86}, {0xf75e, 0x0414, 2}, {0xf760, 0x0401},
    {0xf761, 0x0416, 7},  {0xf768, 0x0423, 19}, {0xf77b, 0x0451},    {0xf77c, 0x0436, 26},
    {0xf796, 0x2460, 10}, {0xf7a0, 0x2474, 10}, {0xfe51, 0xff64},    {0xfe68, 0xff3c},
    {0xff5e, 0x223c},     {0xffe0, 0x00a2, 2},  {0xffe5, 0x00a5}};

// A CharsetDefinition describes a character set by its name in glibc and by its differences from glibc's
// table.
struct CharsetDefinition {
  std::string_view name;
  const char* glibc_name;
  std::span<const ByteRun> byte_runs = {};
  std::span<const Replacement> replacements = {};
};

constexpr CharsetDefinition kSingleByteSets[] = {{"armscii8", "ARMSCII-8", kArmscii8},
                                                 {"ascii", "ASCII"},
                                                 {"cp1250", "CP1250"},
                                                 {"cp1251", "CP1251"},
                                                 {"cp1256", "CP1256"},
                                                 {"cp1257", "CP1257"},
                                                 {"cp850", "CP850"},
                                                 {"cp852", "CP852"},
                                                 {"cp866", "CP866", kCp866},
                                                 {"dec8", "DEC-MCS", kDec8},
                                                 {"geostd8", "GEORGIAN-PS", kGeostd8},
                                                 {"greek", "ISO-8859-7", kGreek},
                                                 {"hebrew", "ISO-8859-8", kHebrew},
                                                 {"hp8", "HP-ROMAN8"},
                                                 {"keybcs2", "CP437", kKeybcs2},
                                                 {"koi8r", "KOI8-R"},
                                                 {"koi8u", "KOI8-U", kKoi8u},
                                                 {"latin1", "CP1252", kLatin1},
                                                 {"latin2", "ISO-8859-2"},
                                                 {"latin5", "ISO-8859-9"},
                                                 {"latin7", "ISO-8859-13"},
                                                 {"macce", "MAC-CENTRALEUROPE"},
                                                 {"macroman", "MACINTOSH", kMacroman},
                                                 {"swe7", "SEN_850200_C", kSwe7},
                                                 {"tis620", "TIS-620"}};

constexpr CharsetDefinition kMultiByteSets[] = {
    {"big5", "BIG5", {}, kBig5}, {"cp932", "CP932"},   {"eucjpms", "EUC-JP-MS"}, {"euckr", "CP949"},
    {"gb18030", "GB18030"},      {"gb2312", "EUC-CN"}, {"gbk", "GBK"},           {"sjis", "SJIS", {}, kSjis},
    {"ucs2", "UCS-2BE"},         {"ujis", "EUC-JP"},   {"utf16", "UTF-16BE"},    {"utf16le", "UTF-16LE"},
    {"utf32", "UTF-32BE"}};

// An ENUM of bytes has labels too, which are text when they happen to be UTF-8.
constexpr std::string_view kUtf8Sets[] = {"utf8mb4", "utf8mb3", "utf8", "binary"};

constexpr const char* kCodePoints = "WCHAR_T";  // To glibc, char32_t in the machine's byte order.

// An Iconv owns a conversion descriptor of iconv(3).
class Iconv {
 public:
  Iconv(const char* from, const char* to) : handle_(::iconv_open(to, from)) {
    if (reinterpret_cast<std::intptr_t>(handle_) == -1) sys::fail_errno("convert from {} to {}", from, to);
  }
  Iconv(const Iconv&) = delete;
  Iconv& operator=(const Iconv&) = delete;
  ~Iconv() { ::iconv_close(handle_); }

  // Appends to `out`, perhaps only a part if it returns false.
  template <typename From, typename To>
  bool convert(std::basic_string_view<From> text, std::basic_string<To>& out) const {
    char* in = const_cast<char*>(reinterpret_cast<const char*>(text.data()));
    std::size_t in_left = text.size() * sizeof(From);
    while (in_left > 0) {
      To block[1024];
      char* to = reinterpret_cast<char*>(block);
      std::size_t room = sizeof block;
      const std::size_t inexact = ::iconv(handle_, &in, &in_left, &to, &room);
      if (inexact != 0 && (inexact != SIZE_MAX || errno != E2BIG)) return false;
      out.append(block, (sizeof block - room) / sizeof(To));
    }
    return true;
  }

 private:
  iconv_t handle_;
};

}  // namespace

// A Converter does the work of a Charset. Each method appends to `out`, and may leave partial output if it
// returns false.
class Charset::Converter {
 public:
  virtual ~Converter() = default;
  virtual bool to_utf8(std::string_view bytes, std::string& out) const = 0;
  virtual bool from_utf8(std::string_view text, std::string& out) const = 0;
};

namespace {

// A SingleByteConverter looks each byte up in a table, which is built once.
class SingleByteConverter final : public Charset::Converter {
 public:
  explicit SingleByteConverter(const CharsetDefinition& set) {
    const Iconv decoder(set.glibc_name, "UTF-8");
    const Iconv encoder(kCodePoints, "UTF-8");
    for (std::size_t byte = 0; byte < characters_.size(); ++byte) {
      const auto raw = static_cast<char>(byte);
      decoder.convert(std::string_view(&raw, 1), characters_[byte]);
    }
    for (const ByteRun& run : set.byte_runs) {
      for (std::size_t i = 0; i < run.characters.size(); ++i) {
        characters_[run.first + i].clear();
        encoder.convert(run.characters.substr(i, 1), characters_[run.first + i]);
      }
    }
    index_characters();
  }

  bool to_utf8(std::string_view bytes, std::string& out) const override {
    while (!(bytes = copy_ascii(bytes, out)).empty()) {
      const std::string& character = characters_[static_cast<unsigned char>(bytes.front())];
      if (character.empty()) return false;
      out += character;
      bytes.remove_prefix(1);
    }
    return true;
  }

  bool from_utf8(std::string_view text, std::string& out) const override {
    while (!(text = copy_ascii(text, out)).empty()) {
      // No character is a prefix of another, so only the last that is not above `text` can begin it.
      const auto above = std::ranges::upper_bound(bytes_, text, {}, &Entry::first);
      if (above == bytes_.begin() || !text.starts_with(above[-1].first)) return false;
      out += above[-1].second;
      text.remove_prefix(above[-1].first.size());
    }
    return true;
  }

 private:
  using Entry = std::pair<std::string_view, char>;

  // If two bytes stand for one character, only the first converts to it, so that all text converts back.
  void index_characters() {
    for (std::size_t byte = 0; byte < characters_.size(); ++byte) {
      std::string& character = characters_[byte];
      const auto place = std::ranges::lower_bound(bytes_, character, {}, &Entry::first);
      if (place != bytes_.end() && place->first == character) character.clear();
      if (!character.empty()) bytes_.emplace(place, character, static_cast<char>(byte));
      if (byte < 0x80 && character != std::string(1, static_cast<char>(byte))) extends_ascii_ = false;
    }
  }

  // Copies the leading ASCII to `out`, and returns the rest.
  std::string_view copy_ascii(std::string_view text, std::string& out) const {
    std::size_t size = 0;
    if (extends_ascii_) {
      constexpr std::uint64_t kHighBits = 0x8080808080808080;
      for (std::uint64_t word = 0; size + sizeof word <= text.size(); size += sizeof word) {
        std::memcpy(&word, text.data() + size, sizeof word);
        if ((word & kHighBits) != 0) break;
      }
      while (size < text.size() && static_cast<unsigned char>(text[size]) < 0x80) ++size;
    }
    out.append(text.data(), size);
    return text.substr(size);
  }

  std::array<std::string, 256> characters_;  // In UTF-8. Empty for a byte that stands for none.
  std::vector<Entry> bytes_;                 // The reverse, sorted.
  bool extends_ascii_ = true;
};

// A MultiByteConverter calls iconv, and corrects the code points on which the server differs from glibc.
class MultiByteConverter final : public Charset::Converter {
 public:
  explicit MultiByteConverter(const CharsetDefinition& set)
      : replacements_(set.replacements),
        decoder_(set.glibc_name, kCodePoints),
        encoder_(kCodePoints, set.glibc_name) {}

  bool to_utf8(std::string_view bytes, std::string& out) const override {
    std::u32string points;
    if (!decoder_.convert(bytes, points)) return false;
    replace(points, &Replacement::glibc, &Replacement::server);
    const std::size_t start = out.size();
    std::string again;
    return utf8_encoder_.convert(std::u32string_view(points), out) &&
           from_utf8(std::string_view(out).substr(start), again) && again == bytes;
  }

  bool from_utf8(std::string_view text, std::string& out) const override {
    std::u32string points;
    if (!utf8_decoder_.convert(text, points)) return false;
    replace(points, &Replacement::server, &Replacement::glibc);
    return encoder_.convert(std::u32string_view(points), out);
  }

 private:
  void replace(std::u32string& points, char32_t Replacement::* from, char32_t Replacement::* to) const {
    for (char32_t& point : points) {
      const auto found = std::ranges::find_if(
          replacements_, [&](const Replacement& range) { return point - range.*from < range.count; });
      if (found != replacements_.end()) point = point - (*found).*from + (*found).*to;
    }
  }

  std::span<const Replacement> replacements_;
  Iconv decoder_;
  Iconv encoder_;
  Iconv utf8_decoder_{"UTF-8", kCodePoints};
  Iconv utf8_encoder_{kCodePoints, "UTF-8"};
};

std::unique_ptr<Charset::Converter> converter_for(std::string_view name) {
  if (std::ranges::count(kUtf8Sets, name) > 0) return nullptr;
  for (const CharsetDefinition& set : kSingleByteSets) {
    if (set.name == name) return std::make_unique<SingleByteConverter>(set);
  }
  for (const CharsetDefinition& set : kMultiByteSets) {
    if (set.name == name) return std::make_unique<MultiByteConverter>(set);
  }
  sys::fail("the character set '{}' is not supported", name);
}

bool append_if_utf8(std::string_view bytes, std::string& out) {
  if (!sys::is_utf8(bytes)) return false;
  out.append(bytes);
  return true;
}

}  // namespace

Charset::Charset(std::string_view name) : converter_(converter_for(name)) {
  std::string ascii;
  for (char c = ' '; c < 0x7f; ++c) ascii += c;
  ascii += "\x7f";
  std::string converted;
  extends_ascii_ = to_utf8(ascii, converted) && converted == ascii;
}

Charset::Charset(Charset&&) noexcept = default;
Charset& Charset::operator=(Charset&&) noexcept = default;
Charset::~Charset() = default;

bool Charset::to_utf8(std::string_view bytes, std::string& out) const {
  if (is_utf8()) return append_if_utf8(bytes, out);
  const std::size_t size = out.size();
  const bool converted = converter_->to_utf8(bytes, out);
  if (!converted) out.resize(size);
  return converted;
}

bool Charset::from_utf8(std::string_view text, std::string& out) const {
  if (is_utf8()) return append_if_utf8(text, out);
  const std::size_t size = out.size();
  const bool converted = converter_->from_utf8(text, out);
  if (!converted) out.resize(size);
  return converted;
}

}  // namespace millrace::changes

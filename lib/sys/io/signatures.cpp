#include "sys/io/signatures.hpp"

#include <algorithm>

namespace millrace::sys {
namespace {

using namespace std::string_view_literals;

// The magic bytes of a file format, and the message for that format.
struct Signature {
  std::string_view bytes;
  std::string_view description;
  std::size_t offset = 0;
};

constexpr std::string_view kUtf16 =
    "the text is UTF-16: save it as UTF-8, or convert it with iconv -f UTF-16";
constexpr std::string_view kUtf32 = "the text is UTF-32: convert it with iconv -f UTF-32";
constexpr std::string_view kTar = "this is a tar archive: unpack it, or pipe in tar -xOf FILE";
constexpr std::string_view kImage = "this is an image: leave it out";

constexpr Signature kSignatures[] = {
    {"\xff\xfe\0\0"sv, kUtf32},
    {"\0\0\xfe\xff"sv, kUtf32},
    {"\xff\xfe", kUtf16},
    {"\xfe\xff", kUtf16},
    {"ustar\0"sv, kTar, 257},
    {"ustar  \0"sv, kTar, 257},
    {"PK\x03\x04", "this is a zip archive, a workbook or a document: unpack it, or save it as CSV or text"},
    {"\xd0\xcf\x11\xe0", "this is an Office workbook or document: save it as CSV or text"},
    {"%PDF-1.", "this is a PDF document: convert it with pdftotext"},
    {"PAR1\x15", "this is a Parquet file: export it as CSV"},
    {"ORC\0"sv, "this is an ORC file: export it as CSV"},
    {"ORC\n", "this is an ORC file: export it as CSV"},
    {"Obj\x01", "this is an Avro file: export it as CSV"},
    {"ARROW1\0"sv, "this is an Arrow file: export it as CSV"},
    {"SEQ\x06", "this is a Hadoop SequenceFile: export it as text"},
    {"SQLite format 3\0"sv, "this is an SQLite database: export a table with sqlite3 -csv"},
    {"PGDMP\x01", "this is an archive of pg_dump: export a table as CSV"},
    {"\x04\x22\x4d\x18", "this is lz4 data: pipe in lz4 -dc FILE"},
    {"\x1f\x9d", "this was packed by compress: pipe in zcat FILE"},
    {"LZIP\x01", "this is lzip data: pipe in lzip -dc FILE"},
    {"\x89LZO", "this is lzop data: pipe in lzop -dc FILE"},
    {"\x5d\0\0"sv, "this is lzma data: pipe in xz -dc FILE"},
    {"\xff\x06\0\0sNaPpY"sv, "this is Snappy data: decompress it into a pipe"},
    {"7z\xbc\xaf", "this is a 7z archive: unpack it"},
    {"Rar!\x1a", "this is a RAR archive: unpack it"},
    {"\x89PNG", kImage},
    {"\xff\xd8\xff", kImage},
};

constexpr std::size_t kExaminedSize = 512;

// Tells an ORC file from text whose first line is ORC.
bool has_binary_bytes(std::string_view start) {
  return std::ranges::any_of(
      start, [](unsigned char byte) { return byte < '\t' || (byte > '\r' && byte < '\x1b'); });
}

}  // namespace

std::optional<std::string_view> describe_foreign_format(std::string_view start) {
  start = start.substr(0, kExaminedSize);
  for (const Signature& each : kSignatures) {
    if (!start.substr(std::min(each.offset, start.size())).starts_with(each.bytes)) continue;
    if (each.bytes != "ORC\n" || has_binary_bytes(start)) return each.description;
  }
  return std::nullopt;
}

}  // namespace millrace::sys

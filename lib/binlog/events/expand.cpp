#include "binlog/events/expand.hpp"

#include <libdeflate.h>

#include <memory>

#include "binlog/events/byte_reader.hpp"

namespace millrace::binlog {
namespace {

std::string_view inflate_all(std::string_view deflated, std::uint64_t size, bool has_wrapper,
                             std::string& into) {
  constexpr std::uint64_t kBestRatio = 1032;
  if (size / kBestRatio > deflated.size()) fail_damaged("a compressed size is impossible");
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  into.resize(size);
  const auto inflate = has_wrapper ? libdeflate_zlib_decompress : libdeflate_deflate_decompress;
  if (inflate(state.get(), deflated.data(), deflated.size(), into.data(), size, nullptr) !=
      LIBDEFLATE_SUCCESS) {
    fail_damaged("its compressed data cannot be read");
  }
  return into;
}

}  // namespace

std::string_view expand_event(std::string_view bytes, std::string& scratch) {
  ByteReader in(bytes);
  const std::uint8_t header = in.byte();
  if ((header & 0xf0) != 0x80) fail_damaged("its kind of compression is unknown");
  const std::uint64_t size = in.big(header & 7);
  const bool has_wrapper = (header & 8) == 0;
  return inflate_all(in.rest(), size, has_wrapper, scratch);
}

std::string_view expand_column(std::string_view bytes, std::string& scratch) {
  if (bytes.empty()) return bytes;
  return bytes[0] == 0 ? bytes.substr(1) : expand_event(bytes, scratch);
}

}  // namespace millrace::binlog

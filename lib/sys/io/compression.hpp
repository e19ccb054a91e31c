#pragma once

#include <memory>
#include <string_view>

#include "sys/io/stream.hpp"

namespace millrace::sys {

enum class Compression { none, gzip, zstd, bzip2, xz };

inline constexpr std::size_t kMagicSize = 10;

// Tells by the first kMagicSize bytes of a file, or all of a shorter one.
Compression detect_compression(std::string_view head);

// A decoder keeps this much of its latest output in memory: up to 128M, or up to the 2G of zstd --long=31.
enum class ZstdWindow { standard, long_range };

// The content of `input`, which is plain, or any number of streams in one of those formats. Damage, or an end
// inside a stream, is an error that names the input. `input` must outlive the result.
std::unique_ptr<Source> decompress(Source& input, ZstdWindow largest = ZstdWindow::long_range);

// Compresses into `output`, which must outlive the result. Each flush ends a frame, with its checksum.
std::unique_ptr<Sink> compress_zstd(Sink& output, int level = 1);

}  // namespace millrace::sys

#pragma once

#include <memory>
#include <string_view>

#include "sys/stream.hpp"

namespace millrace::sys {

enum class Compression { none, gzip, zstd };

// Tells by the first four bytes of a file, or all of a shorter one.
Compression detect_compression(std::string_view head);

// The content of `input`, which is plain, gzip members or zstd frames. Damage, or an end inside a member
// or frame, is an error that names the input. `input` must outlive the result.
std::unique_ptr<Source> decompress(Source& input);

// Compresses into `output`, which must outlive the result. Each flush ends a frame, with its checksum.
std::unique_ptr<Sink> compress_zstd(Sink& output, int level = 1);

}  // namespace millrace::sys

// Debian has fmt only as a shared library, which needs the shared C++ library too. Loading the pair takes
// longer than govern takes to run, so the two functions behind <fmt/core.h> are compiled here.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace millrace::sys {

[[gnu::used]] constexpr std::string (*kFormat)(fmt::string_view, fmt::format_args) = fmt::vformat;
[[gnu::used]] constexpr auto kFormatTo = fmt::detail::vformat_to<char>;

}  // namespace millrace::sys

// This part of url.hpp needs uriparser, which Debian has only as a shared library. It is in its own file so
// that govern, which must start quickly, can split a URL without loading the library.

#include <uriparser/Uri.h>

#include <memory>
#include <new>

#include "sys/text/url.hpp"

namespace millrace::sys {

std::string percent_decoded(std::string_view text) {
  std::string decoded(text);
  const char* end = uriUnescapeInPlaceExA(decoded.data(), URI_FALSE, URI_BR_DONT_TOUCH);
  decoded.resize(static_cast<std::size_t>(end - decoded.data()));
  return decoded;
}

std::vector<Url::Option> Url::options() const {
  if (query.empty()) return {};
  UriQueryListA* first = nullptr;
  const int status = uriDissectQueryMallocExA(&first, nullptr, query.data(), query.data() + query.size(),
                                              URI_FALSE, URI_BR_DONT_TOUCH);
  if (status != URI_SUCCESS) throw std::bad_alloc();
  const std::unique_ptr<UriQueryListA, decltype(&uriFreeQueryListA)> list(first, uriFreeQueryListA);
  std::vector<Option> options;
  for (const UriQueryListA* item = first; item != nullptr; item = item->next) {
    if (item->value != nullptr) {
      options.push_back({item->key, item->value});
    } else if (*item->key != '\0') {
      options.push_back({item->key, std::nullopt});
    }
  }
  return options;
}

}  // namespace millrace::sys

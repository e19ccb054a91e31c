#include "source/masker.hpp"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <cstdlib>

#include "sys/error.hpp"
#include "sys/io/files.hpp"
#include "sys/text/encoding.hpp"
#include "sys/text/text.hpp"

namespace millrace::source {
namespace {

constexpr std::size_t kShortestKey = 16;
constexpr std::size_t kKeyIdSize = 16;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

void check(bool has_worked) {
  if (!has_worked) sys::fail("OpenSSL cannot compute HMAC-SHA-256");
}

}  // namespace

std::string load_mask_key(const std::string& path) {
  const char* variable = std::getenv("MILLRACE_MASK_KEY");
  if (path.empty() && variable == nullptr) {
    sys::fail_usage("--mask-column needs a key, in --mask-key-file or $MILLRACE_MASK_KEY");
  }
  const std::string text = path.empty() ? variable : sys::read_file(path, sys::kSettingsMegabytes);
  const std::string_view key =
      sys::trim(std::string_view(text).substr(text.starts_with(sys::kByteOrderMark) ? 3 : 0));
  if (key.size() < kShortestKey) {
    sys::fail("the key for masks has fewer than {} bytes; make one with: openssl rand -hex 32", kShortestKey);
  }
  return std::string(key);
}

struct Masker::Hmac {
  std::unique_ptr<EVP_MAC, decltype(&EVP_MAC_free)> method{EVP_MAC_fetch(nullptr, "HMAC", nullptr),
                                                           EVP_MAC_free};
  std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> context{
      method ? EVP_MAC_CTX_new(method.get()) : nullptr, EVP_MAC_CTX_free};
};

Masker::Masker(const std::string& key) : hmac_(std::make_unique<Hmac>()) {
  char digest[] = "SHA256";
  const OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
                                   OSSL_PARAM_construct_end()};
  check(hmac_->context && EVP_MAC_init(hmac_->context.get(), bytes_of(key), key.size(), parameters) == 1);
}

Masker::~Masker() = default;

void Masker::append_mask(std::string& out, std::string_view text) {
  EVP_MAC_CTX* context = hmac_->context.get();
  unsigned char digest[kMaskSize / 2];
  std::size_t size = 0;
  check(EVP_MAC_init(context, nullptr, 0, nullptr) == 1 &&
        EVP_MAC_update(context, bytes_of(text), text.size()) == 1 &&
        EVP_MAC_final(context, digest, &size, sizeof digest) == 1);
  sys::append_hex(out, {reinterpret_cast<const char*>(digest), size});
}

std::string Masker::key_id() {
  std::string id;
  append_mask(id, "millrace key id");
  id.resize(kKeyIdSize);
  return id;
}

}  // namespace millrace::source

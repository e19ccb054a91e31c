#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace::mysql {

// `on_demand` is the default on loopback, where TLS would only cost time: it is used if the server insists.
enum class SslMode { disabled, on_demand, preferred, required, verify_ca, verify_identity };

// mysql://USER:PASSWORD@HOST:PORT?socket=PATH&defaults-file=FILE&ssl-mode=MODE&ssl-ca=FILE&ssl-cert=FILE&ssl-key=FILE
// with the user and password filled in from the environment and option files where the URL has none.
struct Url {
  std::string user;
  std::string password;
  std::string host = "localhost";
  std::uint16_t port = 3306;
  std::string socket;  // If set, it is used instead of the host.
  SslMode ssl_mode = SslMode::verify_identity;
  std::string ssl_ca;
  std::string ssl_cert;
  std::string ssl_key;

  // For messages: it never holds the password.
  std::string text() const;
};

bool is_url(std::string_view text);

// Throws a UsageError, which never quotes the password.
Url parse_url(std::string_view text);

}  // namespace millrace::mysql

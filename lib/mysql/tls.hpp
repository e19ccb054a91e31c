#pragma once

#include <string>

#include "mysql/url.hpp"

struct st_mysql;

namespace millrace::mysql {

// Enforces a URL's ssl-mode for one login. Unless it verifies the host, Connector/C logs in over plain text
// when the server has no TLS, and from version 3.4 on it also ignores the certificate authority.
class TlsGuard {
 public:
  // Sets the TLS options of `handle`. The guard must live until mysql_real_connect() has returned.
  TlsGuard(st_mysql* handle, const Url& url);
  TlsGuard(const TlsGuard&) = delete;
  TlsGuard& operator=(const TlsGuard&) = delete;

  // Returns why the guard aborted the login, or "".
  const std::string& refusal() const { return refusal_; }

  // Call it once, after mysql_library_init().
  static void register_plugin();

 private:
  struct Plugin;

  const Url& url_;
  std::string refusal_;
};

}  // namespace millrace::mysql

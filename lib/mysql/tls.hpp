#pragma once

#include <string>

#include "mysql/url.hpp"

struct st_mysql;

namespace millrace::mysql {

// Aborts a login before the password is sent if the connection does not meet the URL's ssl-mode. The client
// library, Connector/C, does not ensure that: unless told to verify the host, it logs in over plain text when
// the server has no TLS, and from version 3.4 on it also ignores the certificate authority.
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

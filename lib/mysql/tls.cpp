#include "mysql/tls.hpp"

#include <mariadb/mysql.h>
#include <mariadb/mysql/plugin_auth.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

// These must follow mysql.h. The first defines MARIADB_TLS as a macro, and the second as a type.
#include <mariadb/ma_pvio.h>
#undef MARIADB_TLS
#include <mariadb/ma_tls.h>

#include <memory>

#include "sys/error.hpp"
#include "sys/process/host.hpp"

namespace millrace::mysql {
namespace {

constexpr const char* kPluginName = "millrace_tls";

// Mirrors the library's client_plugin.h, which compiles only with its own folder on the include path.
constexpr int kAuthenticationType = 2;
constexpr unsigned kAuthenticationInterface = 0x0100;
// The descriptor through which Connector/C calls an authentication plug-in.
struct AuthenticationPlugin {
  st_mysql_client_plugin header;
  int (*authenticate)(MYSQL_PLUGIN_VIO* channel, MYSQL* handle);
};

void set_tls_option(MYSQL* handle, mysql_option option, const void* value) {
  if (mysql_options(handle, option, value) != 0) sys::fail("set up TLS: {}", mysql_error(handle));
}

// Returns what is wrong with the server's certificate, or "".
std::string certificate_fault(const MYSQL* handle, const Url& url) {
  const auto* tls = static_cast<const MARIADB_TLS*>(handle->net.pvio->ctls);
  if (tls == nullptr) return "TLS is required, but the server does not offer it";
  if (url.ssl_mode == SslMode::required && url.ssl_ca.empty()) return "";
  const auto* ssl = static_cast<const SSL*>(tls->ssl);
  X509* certificate = SSL_get0_peer_certificate(ssl);
  if (certificate == nullptr) return "the server shows no certificate";
  if (const long result = SSL_get_verify_result(ssl); result != X509_V_OK) {
    return std::string("the server's certificate is not trusted: ") + X509_verify_cert_error_string(result);
  }
  const bool fits = url.ssl_mode != SslMode::verify_identity ||
                    X509_check_host(certificate, url.host.data(), url.host.size(), 0, nullptr) == 1 ||
                    X509_check_ip_asc(certificate, url.host.c_str(), 0) == 1;
  return fits ? "" : "the server's certificate is for another host";
}

}  // namespace

// An authentication plug-in is the only hook that Connector/C offers between the TLS handshake and the
// password. This plug-in checks the certificate and sends no password. The server does not know the plug-in,
// and so switches to the account's real one.
struct TlsGuard::Plugin {
  static int authenticate(MYSQL_PLUGIN_VIO* channel, MYSQL* handle) {
    TlsGuard* guard = nullptr;
    mysql_get_optionv(handle, MARIADB_OPT_USERDATA, const_cast<char*>(kPluginName), &guard);
    if (guard == nullptr) return CR_ERROR;
    // The first packet starts TLS if the server offers it, and then names the user.
    const bool offers_tls = (handle->server_capabilities & CLIENT_SSL) != 0;
    if (offers_tls && channel->write_packet(channel, nullptr, 0) != 0) return CR_ERROR;
    guard->refusal_ = certificate_fault(handle, guard->url_);
    if (!guard->refusal_.empty()) return CR_ERROR;
    return mysql_options(handle, MARIADB_OPT_RESTRICTED_AUTH, nullptr) == 0 ? CR_OK : CR_ERROR;
  }
};

void TlsGuard::register_plugin() {
  static AuthenticationPlugin plugin{};
  plugin.header.type = kAuthenticationType;
  plugin.header.interface_version = kAuthenticationInterface;
  plugin.header.name = kPluginName;
  plugin.authenticate = Plugin::authenticate;
  const std::unique_ptr<MYSQL, decltype(&mysql_close)> handle(mysql_init(nullptr), mysql_close);
  if (!handle) throw std::bad_alloc();
  if (mysql_client_register_plugin(handle.get(), &plugin.header) == nullptr) {
    sys::fail("set up TLS: {}", mysql_error(handle.get()));
  }
}

TlsGuard::TlsGuard(MYSQL* handle, const Url& url) : url_(url) {
  const my_bool encrypts = url.ssl_mode >= SslMode::preferred;
  const my_bool verifies_host = url.ssl_mode == SslMode::verify_identity;
  set_tls_option(handle, MYSQL_OPT_SSL_ENFORCE, &encrypts);
  set_tls_option(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies_host);
  if (!encrypts) return;
  if (!url.ssl_ca.empty()) set_tls_option(handle, MYSQL_OPT_SSL_CA, url.ssl_ca.c_str());
  if (!url.ssl_cert.empty()) set_tls_option(handle, MYSQL_OPT_SSL_CERT, url.ssl_cert.c_str());
  if (!url.ssl_key.empty()) set_tls_option(handle, MYSQL_OPT_SSL_KEY, url.ssl_key.c_str());

  // Every version of the library verifies a remote host in full.
  const bool is_remote = url.socket.empty() && !sys::is_loopback(url.host);
  if (url.ssl_mode < SslMode::required || (verifies_host && is_remote)) return;
  set_tls_option(handle, MYSQL_DEFAULT_AUTH, kPluginName);
  // Otherwise a server that claims not to support plug-ins would get the password without our check.
  set_tls_option(handle, MARIADB_OPT_RESTRICTED_AUTH, kPluginName);
  if (mysql_optionsv(handle, MARIADB_OPT_USERDATA, kPluginName, this) != 0) {
    sys::fail("set up TLS: {}", mysql_error(handle));
  }
}

}  // namespace millrace::mysql

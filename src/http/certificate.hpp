#pragma once

#include <gnutls/gnutls.h>

#include <memory>
#include <string>

#include "base/timestamp.hpp"
#include "mayfly/error.hpp"

namespace mayfly::http {

/// A server's TLS certificate, with its chain and its private key. It never changes.
class Certificate {
 public:
  /// Reads two PEM files, which may be the same one. Fails with "invalid_certificate".
  [[nodiscard]] static Expected<std::shared_ptr<const Certificate>> load(
      const std::string& chain_file, const std::string& key_file);

  [[nodiscard]] const std::string& chain_pem() const { return chain_pem_; }
  [[nodiscard]] const std::string& key_pem() const { return key_pem_; }
  [[nodiscard]] Timestamp starts() const { return starts_; }
  [[nodiscard]] Timestamp expires() const { return expires_; }
  [[nodiscard]] bool is_valid_now() const {
    return starts_ <= timestamp_now() && timestamp_now() < expires_;
  }

  /// Has a session show this certificate, which must outlive it. Call it before the handshake.
  void offer_in(gnutls_session_t session) const;

 private:
  Certificate(std::string chain_pem, std::string key_pem);

  std::string chain_pem_;
  std::string key_pem_;
  Timestamp starts_;
  Timestamp expires_;
  std::unique_ptr<gnutls_certificate_credentials_st, void (*)(gnutls_certificate_credentials_t)>
      credentials_{nullptr, gnutls_certificate_free_credentials};
};

using CertificatePtr = std::shared_ptr<const Certificate>;

}  // namespace mayfly::http

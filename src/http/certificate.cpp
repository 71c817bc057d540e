#include "http/certificate.hpp"

#include <fmt/core.h>
#include <gnutls/x509.h>

#include <new>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"

namespace mayfly::http {
namespace {

constexpr Bytes max_pem_size{mib};

// One of the two files, as the errors speak of it.
struct PemKind {
  const char* flag;
  const char* heading_end;  // The line that starts its part of a PEM file ends like this.
  const char* what;
};
constexpr PemKind chain_kind{"--tls-cert", "BEGIN CERTIFICATE-----", "certificate"};
constexpr PemKind key_kind{"--tls-key", "PRIVATE KEY-----", "private key"};

Failure unusable_pem(const PemKind& kind, const std::string& path, const std::string& why,
                     const std::string& fix) {
  return fail("invalid_certificate", fmt::format("{} {} {}", kind.flag, quote(path), why), fix);
}

Expected<std::string> read_pem(const PemKind& kind, const std::string& path) {
  const auto bytes = read_file(path, max_pem_size);
  if (!bytes) {
    return fail("invalid_certificate", fmt::format("{}: {}", kind.flag, bytes.error().message),
                bytes.error().fix);
  }
  auto text = to_utf8(*bytes);
  if (!text) {
    return unusable_pem(kind, path, "is not in the PEM format: " + text.error().message,
                        "Convert a DER or PKCS #12 file to PEM with openssl.");
  }
  if (!contains(*text, kind.heading_end)) {
    return unusable_pem(
        kind, path, fmt::format("has no {} in the PEM format", kind.what),
        "Give the certificate and its chain to --tls-cert, and its key to --tls-key.");
  }
  return text;
}

gnutls_datum_t datum_of(std::string& text) {
  return {reinterpret_cast<unsigned char*>(text.data()), static_cast<unsigned>(text.size())};
}

// What the server's own certificate, the first of the chain, says about its use.
struct Terms {
  Timestamp starts;
  Timestamp expires;
  bool may_sign = true;
};

// Returns nothing if that certificate cannot be parsed.
std::optional<Terms> terms_of(const gnutls_datum_t& chain) {
  gnutls_x509_crt_t parsed = nullptr;
  if (gnutls_x509_crt_init(&parsed) != GNUTLS_E_SUCCESS) throw std::bad_alloc();
  const ScopeExit free_parsed([&] { gnutls_x509_crt_deinit(parsed); });
  if (gnutls_x509_crt_import(parsed, &chain, GNUTLS_X509_FMT_PEM) < 0) return std::nullopt;
  unsigned uses = 0;
  const bool limits_uses =
      gnutls_x509_crt_get_key_usage(parsed, &uses, nullptr) == GNUTLS_E_SUCCESS;
  return Terms{
      .starts = Timestamp(std::chrono::seconds(gnutls_x509_crt_get_activation_time(parsed))),
      .expires = Timestamp(std::chrono::seconds(gnutls_x509_crt_get_expiration_time(parsed))),
      .may_sign = !limits_uses || (uses & GNUTLS_KEY_DIGITAL_SIGNATURE) != 0};
}

}  // namespace

Certificate::Certificate(std::string chain_pem, std::string key_pem)
    : chain_pem_(std::move(chain_pem)), key_pem_(std::move(key_pem)) {
  gnutls_certificate_credentials_t credentials = nullptr;
  if (gnutls_certificate_allocate_credentials(&credentials) != GNUTLS_E_SUCCESS) {
    throw std::bad_alloc();
  }
  credentials_.reset(credentials);
}

Expected<CertificatePtr> Certificate::load(const std::string& chain_file,
                                           const std::string& key_file) {
  auto chain_pem = read_pem(chain_kind, chain_file);
  if (!chain_pem) return failure(chain_pem);
  auto key_pem = read_pem(key_kind, key_file);
  if (!key_pem) return failure(key_pem);
  if (contains(*key_pem, "BEGIN ENCRYPTED") || contains(*key_pem, ",ENCRYPTED")) {
    return unusable_pem(key_kind, key_file, "is protected by a passphrase",
                        "Write it without one, with `openssl pkey -in FILE -out NEW_FILE`.");
  }

  std::shared_ptr<Certificate> loaded(new Certificate(std::move(*chain_pem), std::move(*key_pem)));
  const gnutls_datum_t chain = datum_of(loaded->chain_pem_);
  const std::optional<Terms> terms = terms_of(chain);
  if (!terms) return unusable_pem(chain_kind, chain_file, "is damaged", "Copy it again, whole.");
  const gnutls_datum_t key = datum_of(loaded->key_pem_);
  const int status = gnutls_certificate_set_x509_key_mem(loaded->credentials_.get(), &chain, &key,
                                                         GNUTLS_X509_FMT_PEM);
  if (status == GNUTLS_E_CERTIFICATE_KEY_MISMATCH) {
    return unusable_pem(
        key_kind, key_file, "is not the key of the first certificate in " + quote(chain_file),
        "Give the key of the same renewal, and put the server's certificate first.");
  }
  if (status < 0) {
    return fail("invalid_certificate",
                fmt::format("{} or {} is damaged: {}", quote(chain_file), quote(key_file),
                            gnutls_strerror(status)),
                "Copy both files again, whole.");
  }
  if (!terms->may_sign) {
    return unusable_pem(chain_kind, chain_file, "does not allow its key to sign a handshake",
                        "Get a certificate whose key usage has digitalSignature.");
  }
  loaded->starts_ = terms->starts;
  loaded->expires_ = terms->expires;
  return loaded;
}

void Certificate::offer_in(gnutls_session_t session) const {
  gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials_.get());
}

}  // namespace mayfly::http

#include "compat/e2b/signed_url.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::compat::e2b {
namespace {

constexpr const char* expiration_parameter = "signature_expiration";
// No path of a sandbox is this long, and it bounds what a stranger can have hashed.
constexpr std::size_t max_signed_text = 2048;

// These messages are those of E2B's own server, and programs compare them.
Failure invalid_signature() { return fail("unauthorized", "invalid signature", ""); }
Failure expired_signature() { return fail("unauthorized", "signature is already expired", ""); }

// A signature is "v1_" and a SHA-256 in base64. This gives the hash in hexadecimal digits.
std::string hash_in_signature(std::string_view signature) {
  constexpr std::string_view version = "v1_";
  if (!signature.starts_with(version) || signature.size() > max_signed_text) return "";
  const std::string bytes = from_base64(signature.substr(version.size())).value_or("");
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

}  // namespace

Expected<LifecycleHandle> find_signer(const SandboxTable& table, const Exchange& exchange) {
  if (exchange.path != "/files") return invalid_signature();
  const Fields& query = exchange.query;
  // A name with colons could make the signed text of one path and operation pass for another's.
  const std::string user = field(query, "username");
  if (contains(user, ":")) return invalid_signature();
  const char* operation = exchange.method == "POST" ? "write" : "read";
  const std::string before_token = fmt::format("{}:{}:{}:", field(query, "path"), operation, user);
  const std::string after_token =
      query.contains(expiration_parameter) ? ":" + field(query, expiration_parameter) : "";
  if (before_token.size() + after_token.size() > max_signed_text) return invalid_signature();

  const std::string hash = hash_in_signature(field(query, signature_parameter));
  // Every sandbox is compared, so that the time taken does not tell which one matched.
  LifecycleHandle signer;
  for (const LifecycleHandle& sandbox : table.all()) {
    Sha256 expected;
    expected.add(before_token);
    expected.add(sandbox->settings().token);
    expected.add(after_token);
    if (equal_in_constant_time(expected.finish(), hash)) signer = sandbox;
  }
  if (!signer || !signer->check_alive()) return invalid_signature();
  return signer;
}

Expected<void> check_not_expired(const Exchange& exchange) {
  if (!exchange.query.contains(expiration_parameter)) return {};
  const auto expiration = parse_whole(field(exchange.query, expiration_parameter));
  if (!expiration) return invalid_signature();
  if (*expiration < unix_seconds()) return expired_signature();
  return {};
}

}  // namespace mayfly::compat::e2b

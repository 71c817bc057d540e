#include "server/pages.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"

namespace mayfly::server {

Response openapi_document() { return {.body = std::string(server_files()[0].content)}; }

Response playground_page() {
  // Only the page's own script may run, and it may talk to this server alone.
  const std::string nonce = random_hex(16);
  std::string page(server_files()[1].content);
  page.insert(page.find("<script") + std::string_view("<script").size(), " nonce=" + nonce);
  return {
      200,
      "text/html; charset=utf-8",
      std::move(page),
      {{"Content-Security-Policy",
        fmt::format(
            "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src data:; "
            "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
            nonce)}}};
}

}  // namespace mayfly::server

#include "http/pages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/crypto.hpp"
#include "base/embedded.hpp"

namespace mayfly {
// CMakeLists.txt embeds the files, and defines this function.
EmbeddedFiles http_files();
}  // namespace mayfly

namespace mayfly::http {
namespace {

std::string embedded_file(std::string_view name) {
  const EmbeddedFiles files = http_files();
  return std::string(std::ranges::find(files, name, &EmbeddedFile::name)->content);
}

Response openapi_document(Exchange& /*exchange*/) {
  return {.body = embedded_file("openapi.json")};
}

// Puts the style sheet and the scripts into the page, so that it is one reply that needs no key.
std::string assemble_playground(const std::string& nonce) {
  std::string page = embedded_file("page.html");
  const auto replace = [&page](const std::string& tag, const std::string& element) {
    page.replace(page.find(tag), tag.size(), element);
  };
  for (const EmbeddedFile& file : http_files()) {
    if (file.name.ends_with(".css")) {
      replace(fmt::format(R"(<link rel="stylesheet" href="{}">)", file.name),
              fmt::format("<style>\n{}</style>", file.content));
    } else if (file.name.ends_with(".js")) {
      replace(fmt::format(R"(<script src="{}"></script>)", file.name),
              fmt::format("<script nonce={}>\n{}</script>", nonce, file.content));
    }
  }
  return page;
}

Response playground(Exchange& /*exchange*/) {
  // Only the page's own scripts may run, and it may talk to this server alone.
  const std::string nonce = random_hex(16);
  const std::string rules = fmt::format(
      "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src data:; "
      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
      nonce);
  return {.content_type = "text/html; charset=utf-8",
          .body = assemble_playground(nonce),
          .headers = {{"Content-Security-Policy", rules}}};
}

Response health(Exchange& /*exchange*/) { return json_reply({{"status", "ok"}}); }

// A server that is not ready has refused nothing, so the error is not counted or logged.
Response readiness(service::Service& service, Exchange& /*exchange*/) {
  const auto ready = service.ready();
  if (!ready) return problem(ready.error());
  return json_reply({{"status", "ready"}});
}

Response metrics(service::Service& service, Exchange& /*exchange*/) {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = service.metrics()};
}

}  // namespace

Protocol pages_protocol(service::Service& service) {
  constexpr auto no_body = Route::Body::none;
  constexpr auto anyone = Route::Access::anyone;
  return {.routes = {
              {"GET", "/", no_body, playground, anyone},
              {"GET", "/healthz", no_body, health, anyone},
              {"GET", "/readyz", no_body, std::bind_front(readiness, std::ref(service)), anyone},
              {"GET", "/openapi.json", no_body, openapi_document, anyone},
              {"GET", "/metrics", no_body, std::bind_front(metrics, std::ref(service)),
               Route::Access::with_any_key},
          }};
}

}  // namespace mayfly::http

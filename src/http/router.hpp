#pragma once

#include <vector>

#include "http/protocol.hpp"
#include "service/service.hpp"

namespace mayfly::http {

struct RouterOptions {
  /// Other products' protocols. They are tried in order, after mayfly's own routes.
  std::vector<Protocol> adapters{};
  /// Refuses the calls that a protocol's clients make without their token.
  bool require_tokens = false;
};

/// Finds a request's route, and decides whether the request is let in. The service must outlive
/// the router. Thread-safe.
class Router : public Handler {
 public:
  Router(service::Service& service, RouterOptions options);

  [[nodiscard]] Expected<Answer> route(Exchange& exchange) override;
  [[nodiscard]] Response refuse(Exchange& exchange, const Error& error) override;

 private:
  [[nodiscard]] Expected<Answer> let_in(Exchange& exchange, const Protocol& protocol,
                                        const Route& route);
  /// Sets the exchange's caller.
  [[nodiscard]] Expected<void> authenticate(Exchange& exchange, const Protocol& protocol);
  [[nodiscard]] Expected<service::Key> key_from_secret(const Exchange& exchange,
                                                       const Protocol& protocol);
  [[nodiscard]] Expected<service::Key> key_from_token(const Exchange& exchange,
                                                      const Protocol& protocol);

  service::Service& service_;
  const bool require_tokens_;
  std::vector<Protocol> protocols_;  // The native protocol is first.
};

}  // namespace mayfly::http

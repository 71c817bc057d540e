#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "server/dispatcher.hpp"
#include "server/key_file.hpp"
#include "server/protocol.hpp"

namespace mayfly::server {

struct ServiceOptions {
  DispatchOptions dispatch;
  std::optional<std::string> key_file;
  std::vector<std::string> adapters;
  std::vector<std::string> open_adapters;
  /// Refuses the calls that a protocol's clients make with no token.
  bool require_tokens = false;
};

/// Finds a request's route, and decides whether it is let in.
class Service : public Handler {
 public:
  Service(const ServiceOptions& options, Budget& budget);

  [[nodiscard]] Expected<Answer> route(Exchange& exchange) override;
  [[nodiscard]] Response refuse(const Exchange& exchange, const Error& error) override;

  /// From now on new runs are refused, and /readyz says so.
  void drain() { draining_ = true; }

 private:
  [[nodiscard]] Protocol own_pages();
  [[nodiscard]] Expected<void> authenticate(Exchange& exchange, const Protocol& protocol);
  [[nodiscard]] Expected<Answer> let_in(Exchange& exchange, const Protocol& protocol,
                                        const Route& route);

  Budget& budget_;
  const bool require_tokens_;
  std::optional<KeyRing> keys_;
  Dispatcher dispatcher_;
  std::vector<Protocol> protocols_;
  std::atomic<bool> draining_ = false;
};

}  // namespace mayfly::server

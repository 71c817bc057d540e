#pragma once

#include <stop_token>
#include <vector>

#include "base/fd.hpp"
#include "egress/ledger.hpp"

namespace mayfly::egress {

/// Serves one of a guest's connections to the proxy, and blocks until it ends or a stop is
/// requested. Failures go to the guest as HTTP errors, and refusals also go to the ledger.
void serve_connection(Fd guest, const std::vector<HostRule>& allow, Ledger& ledger,
                      const std::stop_token& stop);

}  // namespace mayfly::egress

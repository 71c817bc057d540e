#pragma once

#include <string_view>

namespace mayfly::egress {

/// Says how to get access to a well-known host. The text follows the reason for a refusal, and is
/// empty for any other host.
[[nodiscard]] inline std::string_view refusal_advice(std::string_view host) {
  if (host != "pypi.org" && host != "files.pythonhosted.org") return "";
  return "; to install packages, use the pypi policy and leave the run's network on";
}

}  // namespace mayfly::egress

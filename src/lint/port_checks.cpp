#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/checks.hpp"
#include "lint/classify.hpp"

namespace mayfly::linter::check {
namespace {

std::string describe_port(const Port& port) {
  if (port.first == 0) return "a port";
  if (port.first == port.last) return fmt::format("port {}", port.first);
  return fmt::format("ports {}-{}", port.first, port.last);
}

bool is_published_everywhere(const Port& port, const Container& container) {
  // In these two modes, the engine publishes nothing.
  return is_on_every_interface(port) && !is_one_of(container.network.value, "host none");
}

}  // namespace

void published_port(const Container& container, const Report& report) {
  for (const auto& [port, place] : container.ports) {
    if (!is_published_everywhere(port, container)) continue;
    if (!service_behind(port, container.images).empty()) continue;
    report(place, fmt::format("publishes {} on every interface", describe_port(port)));
  }
}

void exposed_service(const Container& container, const Report& report) {
  for (const auto& [port, place] : container.ports) {
    const std::string_view service = service_behind(port, container.images);
    if (service.empty() || !is_published_everywhere(port, container)) continue;
    report(place,
           fmt::format("publishes {}, {}, on every interface", describe_port(port), service));
  }
}

}  // namespace mayfly::linter::check

#include <string>
#include <utility>

#include "base/text.hpp"
#include "lint/checks.hpp"
#include "lint/classify.hpp"

namespace mayfly::linter::check {
namespace {

std::string gets_unknown(const std::string& setting) {
  return "gets " + setting + " from a value that is not known";
}

void report_mount_sources(const Container& container, const Report& report) {
  for (const auto& [mount, place] : container.host_mounts) {
    // Compose files often put each service's folder below one variable, which is the user's choice.
    const bool can_be_anything = container.is_started_by_script
                                     ? mount.source.starts_with(unknown_text)
                                     : mount.source == unknown_text;
    if (can_be_anything && classify_mount(mount) == MountKind::project) {
      report(place, gets_unknown("the source of a mount"));
    }
  }
}

// These cannot open the container to the host, so they are only notes.
void report_script_values(const Container& container, const Report& report) {
  for (const auto& [image, place] : container.images) {
    if (image.ends_with(unknown_text)) report(place, gets_unknown("its image"), Severity::note);
  }
  for (const auto& [name, limit] : {std::pair{"its memory limit", &container.memory},
                                    std::pair{"its CPU limit", &container.nano_cpus},
                                    std::pair{"its process limit", &container.processes}}) {
    if (limit->value == unknown_limit) report(limit->place, gets_unknown(name), Severity::note);
  }
}

}  // namespace

void unknown_value(const Container& container, const Report& report) {
  for (const auto& [setting, place] : container.unknown_settings) {
    report(place, gets_unknown(setting));
  }
  for (const auto& [port, place] : container.ports) {
    if (!contains(port.address, unknown_text)) continue;
    report(place, gets_unknown("the address of a published port"));
  }
  report_mount_sources(container, report);
  if (container.is_started_by_script) report_script_values(container, report);
}

}  // namespace mayfly::linter::check

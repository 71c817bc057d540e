#include <algorithm>

#include "base/text.hpp"
#include "lint/model.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

namespace {

void require_sound_model(const linter::Model& model, std::string_view script) {
  const auto lines = std::ranges::count(script, '\n') + 1;
  const auto require_inside = [&](const linter::Place& place) {
    require(place.at.line >= 1 && place.at.line <= lines && place.at.column >= 1,
            "a place lies in the script");
  };
  require(model.problems.empty(), "a script is never called invalid");
  for (const auto& [unchecked, place] : model.unchecked) {
    require_inside(place);
    require_one_line(unchecked.message);
    require(!unchecked.fix.empty(), "what is not checked has a fix");
  }
  for (const linter::Container& container : model.containers) {
    require_inside(container.place);
    require_one_line(container.subject);
    require(container.is_started_by_script, "a script's container is marked as one");
    require(container.runtimes.size() == 1, "a container has one runtime");
    require(!container.is_incomplete || !container.unknown_settings.empty(),
            "an incomplete container says what is not known");
    for (const auto& [phrase, place] : container.unknown_settings) {
      require_inside(place);
      require_one_line(phrase);
    }
    for (const auto& mount : container.host_mounts) require_inside(mount.place);
  }
}

}  // namespace

// The linter decodes a file before it gives it to either reader.

void shell_script(std::string_view bytes) {
  if (is_utf8(bytes)) require_sound_model(linter::from_shell(bytes, "run.sh"), bytes);
}

void python_script(std::string_view bytes) {
  if (is_utf8(bytes)) require_sound_model(linter::from_python(bytes, "run.py"), bytes);
}

}  // namespace mayfly::fuzz

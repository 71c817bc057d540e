#include <array>

#include "base/text.hpp"
#include "lint/compose/env_file.hpp"
#include "lint/compose/project.hpp"
#include "lint/team/config.hpp"
#include "lint/team/known.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {

// The input holds several files, with a form feed between them.
void compose_project(std::string_view bytes) {
  static constexpr auto names = std::to_array<const char*>(
      {"compose.yaml", "override.yaml", ".env", "a/compose.yaml", "a/.env", "b.yaml", "b.env"});
  const std::string folder = "/nonexistent/project/";
  const std::vector<std::string_view> texts = split(bytes, '\f');
  linter::Sources sources;
  for (std::size_t index = 0; index < names.size(); ++index) {
    sources.add(folder + names[index], std::string(index < texts.size() ? texts[index] : ""));
  }
  const linter::ComposeProject project{.files = {folder + names[0], folder + names[1]},
                                       .checked_folder = folder};
  const linter::Model model = linter::from_compose(project, sources);
  for (const auto& [problem, place] : model.problems) {
    require(!place.file.empty() && place.at.line >= 1, "a problem has a place");
    require_one_line(problem.message);
  }
  for (const auto& [part, place] : model.unchecked) require_one_line(part.message);
  for (const linter::Container& container : model.containers) {
    require_one_line(container.subject);
    for (const auto& [mount, place] : container.host_mounts) {
      require(!place.file.empty() && place.at.line >= 1, "a mount has a place");
    }
  }
}

void env_file(std::string_view bytes) {
  const linter::Variables none;
  for (const auto format : {linter::EnvFormat::compose, linter::EnvFormat::raw}) {
    linter::Budget budget;
    try {
      const auto variables =
          linter::parse_env_file(bytes, ".env", format, linter::lookup_in(none), budget);
      if (!variables) {
        require(!contains(variables.error().message, "\""), "a problem quotes nothing");
        continue;
      }
      for (const auto& [name, value] : *variables) {
        require(value.substitution && value.substitution->at.line >= 1, "a variable has a place");
      }
    } catch (const linter::ProjectTooLarge& refusal) {
      require_one_line(refusal.what());
    }
  }
}

void lint_config(std::string_view bytes) {
  const auto config = linter::parse_config(bytes, "config.yaml");
  if (config) {
    require(!config->levels.contains("MF030"), "a config cannot change the baseline's rule");
  } else {
    require_one_line(config.error().message);
    require(!config.error().fix.empty(), "an error has a fix");
  }
}

void known_findings(std::string_view bytes) {
  const auto known = linter::KnownFindings::parse(bytes, "known.json");
  if (!known) {
    require_one_line(known.error().message);
    return;
  }
  const std::string text = known->format();
  const auto again = linter::KnownFindings::parse(text, "known.json");
  require(again && again->format() == text, "what is written can be read again");
}

}  // namespace mayfly::fuzz

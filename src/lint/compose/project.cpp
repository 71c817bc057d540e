#include "lint/compose/project.hpp"

#include <utility>

#include "base/text.hpp"
#include "lint/compose/loader.hpp"
#include "lint/compose/project_name.hpp"
#include "lint/compose/service.hpp"
#include "lint/compose/sharing.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

bool disables_env_file(const Variables& variables) {
  const Expanded* const setting = find_variable(variables, "COMPOSE_DISABLE_ENV_FILE");
  return setting != nullptr && is_one_of(to_lower(setting->text), "1 t true");
}

Variables project_variables(const ComposeProject& project, ProjectFiles& files) {
  Variables variables = given_variables(project.variables, files);
  if (!project.variables.env_files.empty()) return variables;
  const Place start{project.files.front(), Position{}};
  if (project.start_folder) add_default_env_file(*project.start_folder, start, variables, files);
  add_default_env_file(folder_of(project.files.front()), start, variables, files);
  if (disables_env_file(variables)) {
    // Compose has taken its own settings from the file before it learns not to read it.
    std::erase_if(variables, [](const auto& variable) {
      const bool is_from_file = !variable.second.substitution->file.empty();
      return is_from_file && !variable.first.starts_with("COMPOSE_");
    });
  }
  return variables;
}

void read_services(const Tree& root, const ComposeProject& project, const Variables& variables,
                   ProjectFiles& files) {
  Model& model = files.model();
  const Value top(root, model);
  const Value section = top["services"];
  if (!section) return;
  if (!section.is_map()) {
    section.report_expected("a map");
    return;
  }
  const ServiceContext context{.volumes = Declarations(top["volumes"]),
                               .networks = Declarations(top["networks"]),
                               .secrets = Declarations(top["secrets"]),
                               .configs = Declarations(top["configs"]),
                               .variables = variables,
                               .files = files};
  const std::vector<Tree>& trees = root.find("services")->children;
  std::vector<Value> services;
  model.containers.reserve(trees.size());
  for (const Tree& tree : trees) {
    const Value& service = services.emplace_back(tree, model);
    const Place start{tree.file->name, tree.key_at};
    Container& container = model.containers.emplace_back(start);
    container.service = tree.key;
    container.subject = "service " + quote(tree.key);
    container.runtimes.push_back({"", start});
    read_service(service, context, container);
    const bool has_image = service["image"] || service["build"];
    const bool is_provided = !container.host_programs.empty();
    container.is_incomplete = !has_image && (project.may_be_fragment || is_provided);
  }
  add_shared_settings(services, model.containers, files.budget());
}

}  // namespace

Model from_compose(const ComposeProject& project, Sources& sources) {
  Model model;
  ProjectFiles files(project.checked_folder, sources, model);
  try {
    Variables variables = project_variables(project, files);
    add_project_name(project.files, sources, variables, files.budget());
    const Tree root = load_compose_files(placed_at_their_starts(project.files),
                                         folder_of(project.files.front()), variables, files);
    read_services(root, project, variables, files);
  } catch (const ProjectTooLarge& refusal) {
    model.containers.clear();
    files.report_invalid({project.files.front(), Position{}}, refusal.what(),
                         "Make the project smaller, or repeat less of it.");
  }
  return model;
}

}  // namespace mayfly::linter

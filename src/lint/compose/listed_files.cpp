#include "lint/compose/listed_files.hpp"

#include <utility>

#include "base/text.hpp"
#include "lint/compose/loader.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

constexpr std::size_t max_listed_files = 200;

std::vector<std::string> split_list(std::string_view list, std::string_view separator) {
  std::vector<std::string> entries;
  while (entries.size() <= max_listed_files) {
    const std::size_t end = list.find(separator);
    entries.emplace_back(list.substr(0, end));
    if (end == std::string_view::npos) break;
    list.remove_prefix(end + separator.size());
  }
  return entries;
}

// Returns the variables from which Compose takes the list, if there can be one among them.
Variables variables_for_list(const Place& used_at, const ComposeProject& project, Sources& sources,
                             ProjectFiles& files) {
  const std::string folder = folder_of(used_at.file);
  const VariableSources& given = project.variables;
  // What is given on the command line is meant for the working folder.
  const bool has_given = given.use_environment || !given.env_files.empty();
  if (has_given && relative_to("", folder + ".") == ".") {
    Variables variables = given_variables(given, files);
    if (given.env_files.empty()) add_default_env_file(folder, used_at, variables, files);
    return variables;
  }
  Variables variables;
  const std::string path = path_from(folder, ".env");
  if (!given.env_files.empty() || !sources.exists(path)) return variables;
  const Expected<SourceFile*> file = sources.read(path);
  if (file && contains(env_file_text(**file), "COMPOSE_FILE")) {
    add_default_env_file(folder, used_at, variables, files);
  }
  return variables;
}

std::vector<std::string> follow_list(const Variables& variables, const Place& used_at,
                                     ProjectFiles& files) {
  const Expanded* const list = find_variable(variables, "COMPOSE_FILE");
  if (list == nullptr || list->text.empty()) return {};
  const Expanded* const separator = find_variable(variables, "COMPOSE_PATH_SEPARATOR");
  const bool has_separator = separator != nullptr && !separator->text.empty();
  const Substitution& origin = *list->substitution;
  Place place = origin.file.empty() ? used_at : Place{origin.file, origin.at};
  if (origin.has_secret) place.substitution = list->substitution;

  std::vector<std::string> paths;
  std::size_t count = 0;
  for (const std::string& entry : split_list(list->text, has_separator ? separator->text : ":")) {
    const Reference reference{"file in COMPOSE_FILE", {entry, place}, folder_of(used_at.file)};
    if (++count > max_listed_files) {
      files.report_unchecked(reference, "the list has more than 200 files", "Shorten the list.");
      break;
    }
    std::optional<std::string> path = files.resolve_inside(reference);
    if (!path) continue;
    if (files.exists(*path)) {
      paths.push_back(std::move(*path));
    } else {
      files.report_missing(reference);
    }
  }
  return paths;
}

}  // namespace

ListedFiles listed_compose_files(const std::string& file_in_folder, const ComposeProject& project,
                                 Sources& sources) {
  // What is wrong with the env files is reported when the project is read.
  Model model;
  ProjectFiles files(project.checked_folder, sources, model);
  const Place used_at{file_in_folder, Position{}};
  try {
    const Variables variables = variables_for_list(used_at, project, sources, files);
    model.unchecked.clear();
    std::vector<std::string> paths = follow_list(variables, used_at, files);
    return {std::move(paths), std::move(model.unchecked)};
  } catch (const ProjectTooLarge&) {
    return {};
  }
}

}  // namespace mayfly::linter

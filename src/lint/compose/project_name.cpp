#include "lint/compose/project_name.hpp"

#include <filesystem>
#include <utility>

#include "base/text.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

// Returns an empty string if no file names the project.
std::string written_project_name(const std::vector<std::string>& paths, Sources& sources) {
  std::string written;
  for (const std::string& path : paths) {
    const Expected<SourceFile*> file = sources.read(path);
    if (!file || !(*file)->documents()) continue;
    for (const yaml::NodePtr& root : *(*file)->documents()) {
      const yaml::Node* const name = yaml::find(*root, "name");
      if (name != nullptr && !name->text.empty()) written = name->text;
    }
  }
  return written;
}

std::string name_of_folder_with(const std::string& file) {
  std::string folder = folder_of(normal_path(file));
  if (folder.empty() || folder.ends_with("../")) {
    std::error_code ignored;
    folder = folder_of(normal_path(std::filesystem::absolute(file, ignored)));
  }
  if (!folder.empty()) folder.pop_back();
  return std::string(file_name_of(folder));
}

// A project's name has only small letters, digits, "_" and "-", and starts with neither of those
// two.
std::string normalize_project_name(const std::string& text) {
  if (contains(text, unknown_text)) return std::string(unknown_text);
  std::string name = to_lower(text);
  std::erase_if(name, [](char letter) { return !is_word({&letter, 1}, "_-"); });
  name.erase(0, name.find_first_not_of("_-"));
  return name;
}

}  // namespace

void add_project_name(const std::vector<std::string>& paths, Sources& sources, Variables& variables,
                      Budget& budget) {
  constexpr const char* variable = "COMPOSE_PROJECT_NAME";
  const Expanded* const given = find_variable(variables, variable);
  if (given != nullptr && !given->text.empty()) return;

  Expanded name = interpolate(written_project_name(paths, sources), lookup_in(variables), budget);
  if (name.text.empty()) name.text = name_of_folder_with(paths.front());
  name.text = normalize_project_name(name.text);
  variables.insert_or_assign(variable, std::move(name));
}

}  // namespace mayfly::linter

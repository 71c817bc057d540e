#include "lint/compose/loader.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "lint/compose/document.hpp"
#include "lint/compose/extends.hpp"
#include "lint/compose/list_items.hpp"
#include "lint/compose/merge.hpp"
#include "lint/paths.hpp"
#include "lint/value.hpp"

namespace mayfly::linter {
namespace {

// An entry of `environment` that has no value takes that of the project's variable of its name.
// An included project does that only for a list, and leaves a map to the outermost project.
void pass_variables_on(Tree& project, const Variables& variables, bool is_included,
                       Budget& budget) {
  Tree* const services = project.find("services");
  if (services == nullptr) return;
  for (Tree& service : services->children) {
    Tree* const environment = service.find("environment");
    if (environment == nullptr || (is_included && environment->is_map())) continue;
    budget.spend_on_lookups(environment->children.size());
    for (Tree& entry : environment->children) {
      const bool is_in_map = environment->is_map();
      if (is_in_map ? entry.kind != Tree::Kind::null : contains(entry.text, "=")) continue;
      const Expanded* const value = find_variable(variables, is_in_map ? entry.key : entry.text);
      if (value == nullptr) continue;
      budget.spend_on_text(value->text.size());
      if (is_in_map) entry.at = entry.key_at;
      entry.kind = Tree::Kind::scalar;
      entry.text = is_in_map ? value->text : entry.text + "=" + value->text;
      entry.substitution = value->substitution;
    }
  }
}

class Loader {
 public:
  explicit Loader(ProjectFiles& files) : files_(files) {}

  Tree load(const std::vector<Text>& paths, const std::string& folder, const Variables& variables) {
    Tree project;
    for (const Text& path : paths) merge_file(path, folder, variables, project);
    const bool is_included = !including_.empty();
    pass_variables_on(project, variables, is_included, files_.budget());
    return project;
  }

 private:
  void merge_file(const Text& path, const std::string& folder, const Variables& variables,
                  Tree& project) {
    SourceFile* const file = files_.open(path.value, path.place);
    if (file == nullptr) return;
    if (std::ranges::count(including_, file) > 0) {
      files_.report_invalid(path.place, quote(file_name_of(path.value)) + " includes itself",
                            "Remove one include of the cycle.");
      return;
    }
    if (including_.size() > max_chain_length) {
      throw ProjectTooLarge("the project has a chain of more than 32 includes");
    }
    files_.model().merged_files.push_back(file->name());
    const SourceFile::Documents& roots = file->documents();
    if (!roots) {
      const Problem& problem = roots.error();
      files_.report_invalid({file->name(), problem.at}, problem.message, problem.fix);
      return;
    }
    const TreeFile& tree_file = files_.describe(*file, folder);
    including_.push_back(file);
    for (const yaml::NodePtr& root : *roots) merge_document(*root, tree_file, variables, project);
    including_.pop_back();
  }

  void merge_document(const yaml::Node& root, const TreeFile& file, const Variables& variables,
                      Tree& project) {
    if (root.kind != Tree::Kind::map) {
      files_.report_invalid({file.name, root.at}, "a Compose file must be a map",
                            "Start it with 'services:'.");
      return;
    }
    Budget& budget = files_.budget();
    Document document = read_document(root, file, variables, budget);
    add_includes(document, variables);
    apply_extends(document, variables, files_);
    lay_over(project, std::move(document.values), document.resets, budget);
  }

  // What the document says itself is laid over what it includes.
  void add_includes(Document& document, const Variables& variables) {
    const std::optional<Tree> includes = document.values.take("include");
    if (!includes) return;
    for (const Value& include : Value(*includes, files_.model()).items()) {
      Tree included = load_include(include, variables);
      normalize_env_file_paths(included);
      remove_reset_conflicts(included, document);
      merge_files(included, std::move(document.values), files_.budget());
      document.values = std::move(included);
    }
  }

  // A tag reaches into an included service only if the document has a service of that name too.
  void remove_reset_conflicts(Tree& included, const Document& document) {
    Tree resets{.kind = Tree::Kind::map};
    for (const Tree& section : document.resets.children) {
      const Tree* const own = document.values.find(section.key);
      if (own == nullptr) continue;
      files_.budget().spend_on_lookups(section.children.size() * own->children.size());
      Tree& shared = resets.children.emplace_back(section);
      std::erase_if(shared.children, [own](const Tree& reset) {
        return !reset.is_map() || own->find(reset.key) == nullptr;
      });
      shared.kind = Tree::Kind::map;
    }
    apply_resets(included, resets, files_.budget());
  }

  Tree load_include(const Value& include, const Variables& outer_variables) {
    const Value written_paths = include.is_map() ? include["path"] : include;
    if (!written_paths) {
      include.report_expected("a list of paths, or of maps with 'path'");
      return {};
    }
    const std::vector<Text> paths = resolve_all("include", written_paths);
    if (paths.empty()) return {};

    std::string folder = folder_of(paths.front().value);
    if (include.is_map() && include["project_directory"]) {
      folder = path_from(include.folder(), include["project_directory"].text());
    }
    files_.budget().spend_on_values(outer_variables.size());
    for (const auto& [name, value] : outer_variables) {
      files_.budget().spend_on_text(name.size() + value.text.size());
    }
    Variables variables = outer_variables;
    if (include.is_map() && !include["env_file"].items().empty()) {
      add_env_files(existing_env_files(include["env_file"]), variables, files_);
    } else {
      add_default_env_file(folder, include.place(), variables, files_);
    }
    return load(paths, folder, variables);
  }

  std::vector<Text> resolve_all(const char* what, const Value& written) {
    std::vector<Text> paths;
    for (const Value& item : written.items()) {
      if (item.text() == "/dev/null") continue;
      auto path = files_.resolve_inside({what, item.located_text(), item.folder()});
      if (path) paths.push_back({std::move(*path), item.place()});
    }
    return paths;
  }

  std::vector<Text> existing_env_files(const Value& written) {
    std::vector<Text> existing;
    for (Text& path : resolve_all("include's env_file", written)) {
      if (files_.exists(path.value)) {
        existing.push_back(std::move(path));
      } else {
        const Text name{std::string(file_name_of(path.value)), path.place};
        files_.report_missing({"include's env_file", name, ""});
      }
    }
    return existing;
  }

  ProjectFiles& files_;
  std::vector<const SourceFile*> including_;  // The files whose documents are being merged.
};

}  // namespace

Tree load_compose_files(const std::vector<Text>& paths, const std::string& folder,
                        const Variables& variables, ProjectFiles& files) {
  return Loader(files).load(paths, folder, variables);
}

void add_env_files(const std::vector<Text>& paths, Variables& variables, ProjectFiles& files) {
  Variables from_files;
  const Lookup outer = lookup_in(variables);
  for (const Text& path : paths) {
    // `merge` adds only the names that are missing.
    Variables later = files.read_variables(path.value, path.place, outer, from_files);
    files.budget().spend_on_lookups(from_files.size());
    later.merge(from_files);
    from_files = std::move(later);
  }
  variables.merge(from_files);
}

std::vector<Text> placed_at_their_starts(const std::vector<std::string>& paths) {
  std::vector<Text> placed;
  placed.reserve(paths.size());
  for (const std::string& path : paths) placed.push_back({path, Place{path, Position{}}});
  return placed;
}

Variables given_variables(const VariableSources& given, ProjectFiles& files) {
  Variables variables = given.use_environment ? process_variables() : Variables();
  std::vector<std::string> paths = given.env_files;
  // This is how Compose is told to read no env file.
  std::erase(paths, "/dev/null");
  add_env_files(placed_at_their_starts(paths), variables, files);
  return variables;
}

void add_default_env_file(const std::string& folder, const Place& used_at, Variables& variables,
                          ProjectFiles& files) {
  const std::string path = path_from(folder, ".env");
  if (!files.exists(path)) return;
  if (files.is_in_checked_folder(path)) {
    add_env_files({{path, used_at}}, variables, files);
    return;
  }
  files.report_unchecked({"file .env", {path, used_at}, ""},
                         "it is outside the checked folder, or links to a file that is",
                         "Name it with --env-file.");
}

}  // namespace mayfly::linter

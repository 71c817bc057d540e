#include "lint/compose/default_files.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

// Compose takes the first of each list that exists.
constexpr std::string_view default_names =
    "compose.yaml compose.yml docker-compose.yml docker-compose.yaml";
constexpr std::string_view override_names =
    "compose.override.yml compose.override.yaml docker-compose.override.yml "
    "docker-compose.override.yaml";

// Returns an empty string if none of the files exists.
std::string first_existing(const std::string& folder, std::string_view names) {
  for (const std::string_view name : split(names, ' ')) {
    std::string path = path_from(folder, std::string(name));
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored)) return path;
  }
  return "";
}

// Calls `visit` with each entry of `services` in each of the file's documents.
template <class Visit>
void visit_services(SourceFile& file, Visit visit) {
  if (!file.documents()) return;
  for (const yaml::NodePtr& root : *file.documents()) {
    const yaml::Node* const services = yaml::find(*root, "services");
    if (services == nullptr) continue;
    for (const yaml::Entry& service : services->entries) visit(service);
  }
}

bool can_start_alone(const yaml::Entry& service) {
  return std::ranges::any_of(service.value->entries, [](const yaml::Entry& setting) {
    return is_one_of(setting.key->text, "image build extends provider");
  });
}

bool has_include(SourceFile& file) {
  if (!file.documents()) return false;
  return std::ranges::any_of(*file.documents(), [](const yaml::NodePtr& root) {
    return yaml::find(*root, "include") != nullptr;
  });
}

// A file such as compose.prod.yaml is meant for `-f compose.yaml -f compose.prod.yaml` if it has
// only parts of the default file's services. Returns that file, or an empty string.
std::string base_of_fragment(SourceFile& file, Sources& sources) {
  std::set<std::string> partial;
  bool has_services = false;
  visit_services(file, [&](const yaml::Entry& service) {
    has_services = true;
    if (!can_start_alone(service)) partial.insert(service.key->text);
  });
  const bool only_declares = file.documents() && !has_services && !has_include(file);
  if (partial.empty() && !only_declares) return "";

  const std::string path = first_existing(folder_of(file.name()), default_names);
  if (path.empty()) return "";
  const Expected<SourceFile*> base = sources.read(path);
  if (!base) return "";
  // The services of a file with includes are not known yet.
  bool completes_one = only_declares || has_include(**base);
  visit_services(**base, [&](const yaml::Entry& service) {
    if (partial.contains(service.key->text)) completes_one = true;
  });
  return completes_one ? path : "";
}

}  // namespace

bool has_default_compose_name(std::string_view path) {
  return is_one_of(file_name_of(path), default_names);
}

std::vector<std::string> default_compose_files(const std::string& folder) {
  std::vector<std::string> files;
  for (const std::string_view names : {default_names, override_names}) {
    std::string path = first_existing(folder, names);
    if (path.empty()) break;
    files.push_back(std::move(path));
  }
  return files;
}

std::vector<std::string> files_merged_with(SourceFile& file, Sources& sources) {
  const std::string& path = file.name();
  const std::string folder = folder_of(path);
  if (has_default_compose_name(path)) {
    const std::vector<std::string> files = default_compose_files(folder);
    const bool is_chosen = !files.empty() && files.front() == normal_path(path);
    return is_chosen ? files : std::vector{path};
  }
  const bool is_override = is_one_of(file_name_of(path), override_names);
  const std::string base =
      is_override ? first_existing(folder, default_names) : base_of_fragment(file, sources);
  if (base.empty()) return {path};
  return {base, path};
}

}  // namespace mayfly::linter

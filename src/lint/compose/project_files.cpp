#include "lint/compose/project_files.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

bool is_remote(std::string_view path) {
  return contains(path, "://") || path.starts_with("git@") || path.starts_with("github.com/");
}

}  // namespace

ProjectFiles::ProjectFiles(std::string checked_folder, Sources& sources, Model& model)
    : checked_folder_(std::move(checked_folder)), sources_(sources), model_(model) {}

bool ProjectFiles::is_in_checked_folder(const std::string& path) const {
  return is_inside(checked_folder_, path);
}

std::optional<std::string> ProjectFiles::resolve(const Reference& reference) {
  budget_.spend_on_file();
  const std::string& path = reference.path.value;
  // A URL can hold a token, so it is not shown.
  if (is_remote(path)) {
    report_unchecked(reference, "it is a URL", "Keep a copy in the project, and name the copy.");
    return std::nullopt;
  }
  if (contains(path, unknown_text)) {
    report_unchecked(reference, "its path has a variable that is not set",
                     "Give the variable a default, or set it in .env or with --env-file.");
    return std::nullopt;
  }
  return path_from(reference.folder, path);
}

std::optional<std::string> ProjectFiles::resolve_inside(const Reference& reference) {
  std::optional<std::string> path = resolve(reference);
  if (!path) return std::nullopt;
  if (!reference.path.value.starts_with('~') && is_in_checked_folder(*path)) return path;
  report_unchecked(reference, quote(reference.path.value) + " is outside the checked folder",
                   "Run lint on a folder that holds both files.");
  return std::nullopt;
}

SourceFile* ProjectFiles::open(const std::string& path, const Place& named_at) {
  const Expected<SourceFile*> file = sources_.read(path);
  if (file) return *file;
  report_invalid(named_at, without_folder(file.error().message, path), file.error().fix);
  return nullptr;
}

Variables ProjectFiles::read_variables(const std::string& path, const Place& named_at,
                                       const Lookup& outer, const Variables& earlier,
                                       EnvFormat format) {
  SourceFile* const file = open(path, named_at);
  if (file == nullptr) return {};
  file->hide_lines();
  auto variables =
      parse_env_file(env_file_text(*file), file->name(), format, outer, budget_, earlier);
  if (variables) return std::move(*variables);
  const Problem& problem = variables.error();
  report_invalid({file->name(), problem.at}, problem.message, problem.fix);
  return {};
}

const TreeFile& ProjectFiles::describe(const SourceFile& file, const std::string& folder) {
  tree_files_.push_back({file.name(), folder});
  return tree_files_.back();
}

void ProjectFiles::report_invalid(const Place& place, std::string message, std::string fix) {
  model_.problems.push_back({Problem{place.at, std::move(message), std::move(fix)}, place});
}

void ProjectFiles::report_unchecked(const Reference& reference, const std::string& reason,
                                    std::string fix) {
  Unchecked unchecked{
      .message = fmt::format("the {} is not checked, because {}", reference.what, reason),
      .fix = std::move(fix),
      .may_hold_settings = reference.may_hold_settings};
  model_.unchecked.push_back({std::move(unchecked), reference.path.place});
}

void ProjectFiles::report_missing(const Reference& reference) {
  report_unchecked(reference, quote(reference.path.value) + " does not exist",
                   "Create it before you run lint.");
}

}  // namespace mayfly::linter

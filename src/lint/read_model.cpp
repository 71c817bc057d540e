#include "lint/read_model.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "lint/compose/default_files.hpp"
#include "lint/compose/listed_files.hpp"
#include "lint/paths.hpp"
#include "policy/load.hpp"

namespace mayfly::linter {
namespace {

using Outcome = Reading::Outcome;

Reading invalid_file(const std::string& file, const Problem& problem) {
  Reading reading;
  reading.model.problems.push_back({problem, Place{file, problem.at}});
  return reading;
}

// The message of `unchecked` is the reason.
Reading unchecked_file(const std::string& file, Unchecked unchecked) {
  Reading reading;
  unchecked.message.insert(0, "it is not checked: ");
  reading.model.unchecked.push_back({std::move(unchecked), Place{file, Position{}}});
  return reading;
}

// Says what becomes of a file that is too large, or that may not be opened.
Expected<Reading> unreadable_input(const Input& input, const Error& error) {
  constexpr Bytes start_size{64 * kib};
  const bool is_named = input.selection == Selection::named;
  const bool is_too_large = error.code == "too_large";
  if (is_named && !is_too_large) return Failure(error);
  const std::string cause = without_folder(error.message, input.name);
  const std::string start = read_start(input.name, start_size);
  const bool is_script = script_kind(input.name, start).has_value();
  if (is_named || (!is_script && looks_checkable(input.name, start))) {
    return invalid_file(input.name, {Position{}, cause, error.fix});
  }
  if (is_too_large && !is_script) return Reading{Outcome::foreign};
  return unchecked_file(input.name, {cause, error.fix + " Or leave it out with --exclude."});
}

Reading broken_file(const SourceFile& file, Selection selection, const Problem& problem) {
  if (selection == Selection::named) return invalid_file(file.name(), problem);
  if (!looks_checkable(file.name(), file.bytes())) return {Outcome::foreign};
  if (!is_template(file.bytes())) return invalid_file(file.name(), problem);
  return unchecked_file(
      file.name(),
      {"it is a template", "Run lint on what is made from it, and leave it out with --exclude."});
}

Reading read_script(SourceFile& file, FileKind kind, Selection selection) {
  // A command can take a secret as any of its arguments.
  file.hide_lines();
  const Outcome if_empty = selection == Selection::named ? Outcome::checked : Outcome::unrelated;
  const Expected<std::string> text = to_utf8(file.bytes()).map(convert_cr_line_ends);
  if (!text) {
    const bool may_start_containers =
        contains(file.bytes(), "docker") || contains(file.bytes(), "podman");
    if (!may_start_containers && selection == Selection::discovered) return {Outcome::unrelated};
    return unchecked_file(file.name(), {text.error().message, text.error().fix});
  }
  Model model =
      kind == FileKind::shell ? from_shell(*text, file.name()) : from_python(*text, file.name());
  const bool is_empty = model.containers.empty() && model.unchecked.empty();
  return {is_empty ? if_empty : Outcome::checked, std::move(model)};
}

Reading read_policy(const SourceFile& file) {
  if (std::ssize(file.bytes()) > max_policy_size.count) {
    return invalid_file(file.name(),
                        {Position{}, "a policy may be at most 1MiB", "Make it smaller."});
  }
  // Unlike a Compose file, a policy has one document.
  const auto root = yaml::parse_stored(file.bytes());
  if (!root) return invalid_file(file.name(), root.error());
  return {Outcome::checked, from_policy(**root, file.name())};
}

ComposeProject project_without_files(const Input& input, const VariableSources& variables) {
  return {.files = {},
          .checked_folder = input.checked_folder ? *input.checked_folder
                                                 : work_tree_or_self(folder_of(input.name)),
          .variables = variables,
          .may_be_fragment =
              input.selection == Selection::discovered && !has_default_compose_name(input.name)};
}

Reading read_listed_files(ListedFiles listed, const Input& input, ComposeProject project,
                          Sources& sources) {
  Reading reading;
  if (!listed.files.empty()) {
    project.files = std::move(listed.files);
    project.start_folder = folder_of(input.name);
    reading.model = from_compose(project, sources);
  }
  std::ranges::move(listed.unchecked, std::back_inserter(reading.model.unchecked));
  return reading;
}

// COMPOSE_FILE in a `.env` can name a project whose files are all elsewhere.
Reading read_project_of_env_file(const Input& input, const VariableSources& variables,
                                 Sources& sources) {
  const ComposeProject project = project_without_files(input, variables);
  ListedFiles listed = listed_compose_files(input.name, project, sources);
  if (listed.files.empty() && listed.unchecked.empty()) {
    return {input.selection == Selection::named ? Outcome::foreign : Outcome::unrelated};
  }
  return read_listed_files(std::move(listed), input, project, sources);
}

Reading read_project_of(SourceFile& file, const Input& input, const VariableSources& variables,
                        Sources& sources) {
  ComposeProject project = project_without_files(input, variables);
  ListedFiles listed = listed_compose_files(input.name, project, sources);
  if (std::ranges::count(listed.files, normal_path(input.name)) > 0) {
    return read_listed_files(std::move(listed), input, project, sources);
  }
  project.files = files_merged_with(file, sources);
  return {Outcome::checked, from_compose(project, sources)};
}

Reading read_yaml_or_json(SourceFile& file, const Input& input, const VariableSources& variables,
                          Sources& sources) {
  const SourceFile::Documents& documents = file.documents();
  if (!documents) return broken_file(file, input.selection, documents.error());
  switch (kind_of_documents(*documents, file.name(), input.selection)) {
    case FileKind::policy:
      return read_policy(file);
    case FileKind::compose:
      return read_project_of(file, input, variables, sources);
    case FileKind::docker:
      return {Outcome::checked, from_docker(*documents, file.name())};
    case FileKind::old_compose:
      return invalid_file(file.name(), {documents->front()->at,
                                        "it has no 'services', so Compose no longer reads it",
                                        "Move the services under the key 'services'."});
    default:
      return {Outcome::foreign};
  }
}

// A named file can be a pipe, as in `mayfly lint <(docker compose config)`.
Expected<SourceFile*> open_input(const Input& input, Sources& sources) {
  if (input.text) return &sources.add(input.name, *input.text);
  auto bytes = read_file(input.name, max_file_size);
  if (!bytes) return failure(bytes);
  return &sources.add(input.name, std::move(*bytes));
}

}  // namespace

Expected<Reading> read_model(const Input& input, const VariableSources& variables,
                             Sources& sources) {
  if (input.unentered) return unchecked_file(input.name, *input.unentered);
  const bool is_env_file = file_name_of(input.name) == ".env";
  if (is_env_file && input.selection == Selection::discovered) {
    return read_project_of_env_file(input, variables, sources);
  }
  const Expected<SourceFile*> opened = open_input(input, sources);
  if (!opened) return unreadable_input(input, opened.error());
  SourceFile& file = **opened;

  if (!input.compose_files.empty()) {
    ComposeProject project = project_without_files(input, variables);
    project.files = input.compose_files;
    return Reading{Outcome::checked, from_compose(project, sources)};
  }
  if (is_env_file) return read_project_of_env_file(input, variables, sources);
  if (const auto kind = script_kind(file.name(), file.bytes())) {
    return read_script(file, *kind, input.selection);
  }
  return read_yaml_or_json(file, input, variables, sources);
}

}  // namespace mayfly::linter

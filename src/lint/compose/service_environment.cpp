#include <string>
#include <utility>

#include "base/text.hpp"
#include "lint/compose/service.hpp"

namespace mayfly::linter {
namespace {

std::string env_file_path(const Value& entry) {
  return entry.is_map() ? entry["path"].text() : entry.text();
}

bool is_optional(const Value& entry) {
  return entry.is_map() && entry["required"] && !entry["required"].is_true();
}

// Adds one `env_file` to the variables of the earlier ones.
void read_env_file(const Value& entry, const ServiceContext& context, Variables& variables) {
  const Value written = entry.is_map() ? entry["path"] : entry;
  if (!written || written.text() == "/dev/null") return;
  ProjectFiles& files = context.files;
  const Reference reference{.what = "env_file",
                            .path = written.located_text(),
                            .folder = written.folder(),
                            .may_hold_settings = false};
  const auto path = files.resolve_inside(reference);
  if (!path) return;
  // Env files are often left out of a repository, so a missing one does not make a project invalid.
  if (!files.exists(*path)) {
    if (is_optional(entry)) return;
    files.report_unchecked(reference, quote(written.text()) + " does not exist",
                           "Create it before you run lint.");
    return;
  }

  const Lookup lookup = [&](std::string_view name) {
    const Expanded* const found = find_variable(context.variables, name);
    return found != nullptr ? found : find_variable(variables, name);
  };
  const bool is_raw = entry.is_map() && entry["format"].text() == "raw";
  const EnvFormat format = is_raw ? EnvFormat::raw : EnvFormat::compose;
  for (auto& [name, value] : files.read_variables(*path, written.place(), lookup, format)) {
    variables.insert_or_assign(name, std::move(value));
  }
}

}  // namespace

void read_service_environment(const Value& service, const ServiceContext& context,
                              Container& container) {
  Variables from_files;
  for (const Value& entry : last_of_each(service["env_file"], env_file_path)) {
    read_env_file(entry, context, from_files);
  }
  std::map<std::string, Text> values;
  for (auto& [name, value] : from_files) {
    const Substitution& origin = *value.substitution;
    // A variable that is passed on from the linter's own environment is in no file.
    Place place = origin.file.empty() ? container.place : Place{origin.file, origin.at};
    if (origin.file.empty()) place.substitution = value.substitution;
    values[name] = {std::move(value.text), std::move(place)};
  }

  // `environment` wins over the files, even with a name that has no value.
  const Value environment = service["environment"];
  for (const Text& name : environment.keys()) values.erase(name.value);
  for (const Value& entry : environment.items()) {
    const std::string text = entry.text();
    const std::size_t equals = text.find('=');
    if (environment.is_map()) {
      values[std::string(entry.key())] = {text, entry.place()};
    } else if (equals == std::string::npos) {
      values.erase(text);
    } else {
      values[text.substr(0, equals)] = {text.substr(equals + 1), entry.place()};
    }
  }

  container.env.reserve(values.size());
  for (auto& [name, value] : values) {
    container.env.push_back({Variable{name, std::move(value.value)}, std::move(value.place)});
  }
}

}  // namespace mayfly::linter

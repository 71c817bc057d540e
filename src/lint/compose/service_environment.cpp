#include <string>
#include <utility>

#include "base/text.hpp"
#include "lint/compose/service.hpp"

namespace mayfly::linter {
namespace {

bool is_optional(const Value& entry) {
  return entry.is_map() && entry["required"] && !entry["required"].is_true();
}

// Returns the variables to which `environment` gives a value.
std::map<std::string, Text> assigned_variables(const Value& environment) {
  std::map<std::string, Text> assigned;
  for (const Value& entry : environment.items()) {
    const std::string text = entry.text();
    const std::size_t equals = text.find('=');
    if (environment.is_map()) {
      assigned[std::string(entry.key())] = {text, entry.place()};
    } else if (equals != std::string::npos) {
      assigned[text.substr(0, equals)] = {text.substr(equals + 1), entry.place()};
    }
  }
  return assigned;
}

// Adds one `env_file` to the variables of the earlier ones. Its values can use the project's
// variables, then the service's own, and then those of the files.
void read_env_file(const Value& entry, const ServiceContext& context, const Variables& own,
                   Variables& variables) {
  const Value written = entry.is_map() ? entry["path"] : entry;
  if (!written || written.text() == "/dev/null") return;
  ProjectFiles& files = context.files;
  const Reference reference{.what = "env_file",
                            .path = written.located_text(),
                            .folder = written.folder(),
                            .may_hold_settings = false};
  const auto path = files.resolve_inside(reference);
  if (!path) return;
  if (!files.exists(*path)) {
    if (!is_optional(entry)) files.report_missing(reference);
    return;
  }

  const Lookup lookup = [&](std::string_view name) {
    const Expanded* const found = find_variable(context.variables, name);
    return found != nullptr ? found : find_variable(own, name);
  };
  const bool is_raw = entry.is_map() && entry["format"].text() == "raw";
  const EnvFormat format = is_raw ? EnvFormat::raw : EnvFormat::compose;
  for (auto& [name, value] :
       files.read_variables(*path, written.place(), lookup, variables, format)) {
    variables.insert_or_assign(name, std::move(value));
  }
}

// Returns the variables of the service's env files. `assigned` has those of its `environment`.
Variables read_env_files(const Value& service, const ServiceContext& context,
                         const std::map<std::string, Text>& assigned) {
  const Value entries = service["env_file"];
  if (!entries) return {};
  Variables own;
  for (const auto& [name, value] : assigned) own[name] = {value.value, value.place.substitution};
  Variables from_files;
  for (const Value& entry : entries.items()) read_env_file(entry, context, own, from_files);

  // `environment` wins over the files, even with a name that has no value.
  const Value environment = service["environment"];
  for (const Text& name : environment.keys()) from_files.erase(name.value);
  if (environment.is_list()) {
    for (const Value& entry : environment.items()) from_files.erase(entry.text());
  }
  return from_files;
}

// The project's name, and a variable from the linter's own environment, are set in no file.
Place place_of_variable(const Expanded& value, const Container& container) {
  const Substitution* const origin = value.substitution.get();
  if (origin != nullptr && !origin->file.empty()) return {origin->file, origin->at};
  return {container.place.file, container.place.at, value.substitution};
}

}  // namespace

void read_service_environment(const Value& service, const ServiceContext& context,
                              Container& container) {
  std::map<std::string, Text> values = assigned_variables(service["environment"]);
  for (const auto& [name, value] : read_env_files(service, context, values)) {
    values.try_emplace(name, Text{value.text, place_of_variable(value, container)});
  }

  container.env.reserve(values.size());
  for (auto& [name, value] : values) {
    container.env.push_back({Variable{name, std::move(value.value)}, std::move(value.place)});
  }
}

}  // namespace mayfly::linter

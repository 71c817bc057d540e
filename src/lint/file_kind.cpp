#include "lint/file_kind.hpp"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

using NodeKind = yaml::Node::Kind;

constexpr std::string_view compose_sections =
    "version name include services networks volumes secrets configs models";
// The keys that Compose's services are known by. Other tools' services have few of them.
constexpr std::string_view common_service_keys =
    "image build extends provider privileged volumes volumes_from ports environment env_file "
    "command entrypoint container_name depends_on network_mode networks pid ipc cap_add cap_drop "
    "security_opt devices deploy user read_only restart mem_limit secrets use_api_socket";
constexpr std::string_view other_service_keys =
    "labels logging healthcheck expose hostname working_dir stdin_open tty init dns extra_hosts "
    "links profiles platform pull_policy runtime tmpfs shm_size ulimits sysctls cpus pids_limit "
    "memswap_limit configs group_add stop_grace_period stop_signal userns_mode uts cgroup gpus";
constexpr std::string_view create_body_keys =
    "Hostname Domainname User AttachStdin AttachStdout AttachStderr ExposedPorts Tty OpenStdin "
    "StdinOnce Env Cmd Healthcheck ArgsEscaped Image Volumes WorkingDir Entrypoint NetworkDisabled "
    "MacAddress OnBuild Labels StopSignal StopTimeout Shell NetworkingConfig";

bool has_key(const yaml::Node& map, std::string_view key) {
  return yaml::find(map, key) != nullptr;
}

bool has_only_keys(const yaml::Node& map, std::string_view keys) {
  return std::ranges::all_of(map.entries, [&](const yaml::Entry& entry) {
    return is_one_of(entry.key->text, keys) || entry.key->text.starts_with("x-");
  });
}

bool has_any_key(const yaml::Node& map, std::string_view keys) {
  return std::ranges::any_of(
      map.entries, [&](const yaml::Entry& entry) { return is_one_of(entry.key->text, keys); });
}

// Whether any value of the map is a map with one of the keys.
bool has_entry_with_key(const yaml::Node& map, std::string_view keys) {
  return std::ranges::any_of(
      map.entries, [&](const yaml::Entry& entry) { return has_any_key(*entry.value, keys); });
}

// `docker inspect` prints a list of containers, and a create body is a single one.
bool is_docker_file(const yaml::Node& root, Selection selection) {
  const yaml::Node& first = root.items.empty() ? root : *root.items.front();
  if (has_key(first, "HostConfig")) return true;
  const yaml::Node* image = yaml::find(first, "Image");
  if (image == nullptr || image->kind != NodeKind::scalar) return false;
  return selection == Selection::named ||
         (&first == &root && has_only_keys(root, create_body_keys));
}

bool is_stray_section(const yaml::Entry& entry) {
  const std::string& key = entry.key->text;
  // Compose removes a key with this tag before it validates the file.
  return !is_one_of(key, compose_sections) && !key.starts_with("x-") &&
         entry.value->tag != "!reset";
}

bool is_plain_service(const yaml::Entry& service) {
  const yaml::Node* const image = yaml::find(*service.value, "image");
  if (image == nullptr || image->kind != NodeKind::scalar) return false;
  return std::ranges::all_of(service.value->entries, [](const yaml::Entry& setting) {
    const std::string& key = setting.key->text;
    return is_one_of(key, common_service_keys) || is_one_of(key, other_service_keys);
  });
}

// One mistyped key does not make a Compose file another tool's. CI files have services too.
bool is_compose_but_for_one_key(const yaml::Node& root, const yaml::Node& services) {
  if (std::ranges::count_if(root.entries, is_stray_section) > 1) return false;
  if (has_any_key(root, "steps pipeline jobs")) return false;
  return std::ranges::all_of(services.entries, is_plain_service);
}

// GitLab's files have `include` too. A plain path to YAML does not tell the two apart, and such a
// file is found in the folder by itself.
bool is_compose_include(const yaml::NodePtr& include) {
  if (include->kind != NodeKind::scalar) return has_key(*include, "path");
  const std::string& path = include->text;
  return has_compose_name(path) || (!has_yaml_or_json_name(path) && !contains(path, "*")) ||
         contains(path, ".git#") || path.starts_with("oci://");
}

bool is_compose_file(const yaml::Node& root, bool has_its_name, Selection selection) {
  const bool has_only_sections =
      !root.entries.empty() && std::ranges::none_of(root.entries, is_stray_section);
  if (has_its_name && has_only_sections) return true;
  const bool is_named = selection == Selection::named;
  const yaml::Node* services = yaml::find(root, "services");
  if (const yaml::Node* const includes = yaml::find(root, "include");
      includes && has_only_sections) {
    if (is_named || std::ranges::any_of(includes->items, is_compose_include)) return true;
  }
  if (services == nullptr || services->kind != NodeKind::map) return false;
  if (has_entry_with_key(*services, common_service_keys)) {
    return has_only_sections || has_its_name || is_named ||
           is_compose_but_for_one_key(root, *services);
  }
  // Symfony's services have these keys.
  const bool is_symfony = has_any_key(*services, "_defaults _instanceof") ||
                          has_entry_with_key(*services, "class arguments resource tags alias");
  return is_named && !is_symfony;
}

// Lists the top-level keys of a policy, apart from `version`.
const std::vector<std::string>& policy_keys() {
  static const std::vector<std::string> keys{
      "extends", "runtime", "user",       "limits", "filesystem", "capabilities", "network",
      "env",     "scan",    "scan_allow", "waive",  "languages",  "own_kernel",   "docker"};
  return keys;
}

// Whether a key suggests a policy: it is a policy's key, or a misspelling that starts like one.
bool resembles_policy_key(const yaml::Entry& entry) {
  constexpr std::size_t prefix_size = 3;
  const std::string& key = entry.key->text;
  // These are too common in other tools' files to count.
  if (is_one_of(key, "users env docker")) return false;
  return nearest(key, policy_keys()).starts_with(key.substr(0, prefix_size));
}

bool is_policy_file(const yaml::Node& root, Selection selection) {
  std::ptrdiff_t known_keys = 0;
  std::ptrdiff_t other_keys = 0;
  for (const yaml::Entry& entry : root.entries) {
    const std::string& key = entry.key->text;
    const bool is_other_docker = key == "docker" && !entry.value->entries.empty() &&
                                 !has_any_key(*entry.value, "images folders");
    if (std::ranges::count(policy_keys(), key) > 0 && !is_other_docker) {
      ++known_keys;
    } else if (key != "version") {
      ++other_keys;
    }
  }
  const bool is_named = selection == Selection::named;
  const yaml::Node* version = yaml::find(root, "version");
  if (version == nullptr) {
    return known_keys > 0 && other_keys == 0 && (is_named || has_key(root, "limits"));
  }
  if (version->text != "1") return other_keys == 0 && (is_named || known_keys > 0);
  if (is_named || other_keys == 0) return true;
  // Other tools' files have `version: 1` too, so at least half of the keys must suggest a policy.
  const auto resembling_keys = std::ranges::count_if(root.entries, resembles_policy_key);
  return 2 * resembling_keys >= known_keys + other_keys;
}

// Keeps only a file's ASCII characters, which is enough to recognise one that cannot be decoded.
std::string ascii_only(std::string_view bytes) {
  std::string ascii(bytes);
  std::erase_if(ascii, [](unsigned char byte) { return byte == 0 || byte >= 0x80; });
  std::ranges::replace(ascii, '\r', '\n');
  return ascii;
}

yaml::NodePtr scalar_without_quotes(std::string_view written) {
  auto node = std::make_shared<yaml::Node>();
  node->text = trim(written.substr(0, written.find(" #")));
  std::erase_if(node->text, [](char letter) { return letter == '"' || letter == '\''; });
  return node;
}

// What can be seen of a text that is not valid YAML, by looking at each line alone.
struct Outline {
  yaml::Node root;  // It has the keys that start a line, each with the rest of its line.
  bool has_service_key = false;
};

Outline outline_of(std::string_view text) {
  constexpr std::size_t max_keys = 100;
  Outline outline;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const yaml::NodePtr key = scalar_without_quotes(line.substr(0, colon));
    if (!is_word(key->text, "_-.")) continue;
    if (line.starts_with(' ') || line.starts_with('\t')) {
      if (is_one_of(key->text, common_service_keys)) outline.has_service_key = true;
    } else if (outline.root.entries.size() < max_keys) {
      outline.root.entries.push_back({key, scalar_without_quotes(line.substr(colon + 1))});
    }
  }
  return outline;
}

std::string_view extension_of(std::string_view path) {
  const std::string_view name = file_name_of(path);
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : name.substr(dot);
}

}  // namespace

bool has_compose_name(std::string_view path) {
  std::string name = to_lower(file_name_of(path));
  const auto separates_words = [](char letter) { return !is_word({&letter, 1}, ""); };
  std::ranges::replace_if(name, separates_words, ' ');
  return is_one_of("compose", name) || is_one_of("dockercompose", name);
}

bool has_yaml_or_json_name(std::string_view path) {
  return is_one_of(to_lower(extension_of(path)), ".yaml .yml .json");
}

std::optional<FileKind> script_kind(std::string_view path, std::string_view start) {
  const std::string extension = to_lower(extension_of(path));
  if (is_one_of(extension, ".sh .bash .zsh .ksh")) return FileKind::shell;
  if (extension == ".py") return FileKind::python;
  start = without_utf8_mark(start);
  if (!start.starts_with("#!") || has_yaml_or_json_name(path)) return std::nullopt;
  for (const std::string_view word : split(start.substr(0, start.find('\n')), ' ')) {
    const std::string_view program = trim(file_name_of(word));
    if (is_one_of(program, "sh bash dash ash zsh ksh")) return FileKind::shell;
    if (program.starts_with("python")) return FileKind::python;
  }
  return std::nullopt;
}

FileKind kind_of_documents(const std::vector<yaml::NodePtr>& documents, std::string_view path,
                           Selection selection) {
  // Lando's file has `name` and `services`, and some of Compose's keys with other meanings.
  if (documents.empty() || file_name_of(path).starts_with(".lando")) return FileKind::foreign;
  const yaml::Node& first = *documents.front();
  if (is_docker_file(first, selection)) return FileKind::docker;
  const bool has_its_name = has_compose_name(path);
  for (const yaml::NodePtr& root : documents) {
    if (is_compose_file(*root, has_its_name, selection)) return FileKind::compose;
  }
  if (is_policy_file(first, selection)) return FileKind::policy;
  const bool has_services_at_top = has_its_name && has_entry_with_key(first, "image build");
  return has_services_at_top && !has_key(first, "jobs") ? FileKind::old_compose : FileKind::foreign;
}

bool is_template(std::string_view bytes) {
  return std::ranges::any_of(split(bytes, '\n'), [](std::string_view written) {
    const std::string_view line = trim(written);
    // These are the marks of Jinja, of Go's templates and of ytt.
    return line.starts_with("{%") || line.starts_with("{{") || line.starts_with("- {{") ||
           line.starts_with("#@") || contains(line, ": {{");
  });
}

bool looks_checkable(std::string_view path, std::string_view bytes) {
  if (has_compose_name(path) && to_lower(extension_of(path)) != ".json") return true;
  const std::string text = ascii_only(bytes);
  if (contains(text, "\"HostConfig\"")) return true;
  const Outline outline = outline_of(text);
  if (is_policy_file(outline.root, Selection::discovered)) return true;
  // A template of a Compose file belongs to the tool that fills it in.
  return has_key(outline.root, "services") && has_only_keys(outline.root, compose_sections) &&
         outline.has_service_key && !contains(text, "{{");
}

}  // namespace mayfly::linter

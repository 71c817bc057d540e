#include "lint/read_model.hpp"

#include <algorithm>
#include <vector>

#include "base/stored_text.hpp"
#include "base/text.hpp"
#include "policy/load.hpp"

namespace mayfly::linter {
namespace {

using Kind = yaml::Node::Kind;

bool has_key(const yaml::Node& map, std::string_view key) {
  return yaml::find(map, key) != nullptr;
}

bool is_docker_container(const yaml::Node& node) {
  if (has_key(node, "HostConfig")) return true;
  const yaml::Node* image = yaml::find(node, "Image");
  return image != nullptr && image->kind == Kind::scalar;
}

// `docker inspect` prints a list of containers, and a create body is a single one.
bool is_docker_file(const yaml::Node& root) {
  return is_docker_container(root.items.empty() ? root : *root.items.front());
}

bool is_compose_file(const yaml::Node& root, Selection selection) {
  const yaml::Node* services = yaml::find(root, "services");
  if (services == nullptr || services->kind != Kind::map) return false;
  if (selection == Selection::named) return true;
  return std::ranges::any_of(services->entries, [](const yaml::Entry& service) {
    return service.value->kind == Kind::map;
  });
}

// Lists the top-level keys of a policy, apart from `version`.
const std::vector<std::string>& policy_keys() {
  static const std::vector<std::string> keys{
      "extends", "runtime", "user",       "limits", "filesystem", "capabilities", "network",
      "env",     "scan",    "scan_allow", "waive",  "languages",  "own_kernel"};
  return keys;
}

// Whether a key suggests a policy: it is a policy's key, or a misspelling that starts like one.
bool resembles_policy_key(const yaml::Entry& entry) {
  constexpr std::size_t prefix_size = 3;
  const std::string& key = entry.key->text;
  // These two are too common in other tools' files to count.
  if (key == "users" || key == "env") return false;
  return nearest(key, policy_keys()).starts_with(key.substr(0, prefix_size));
}

bool is_policy_file(const yaml::Node& root, Selection selection) {
  std::ptrdiff_t known_keys = 0;
  std::ptrdiff_t other_keys = 0;
  for (const yaml::Entry& entry : root.entries) {
    const std::string& key = entry.key->text;
    if (std::ranges::count(policy_keys(), key) > 0) {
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

// Tells from a file's name and text whether it was meant as one of the kinds that are checked.
bool looks_checkable(const std::string& file, const std::string& text) {
  const std::string file_name = file.substr(file.rfind('/') + 1);
  if (contains(file_name, "compose") || contains(text, "\"HostConfig\"")) return true;
  const std::string lines = "\n" + text;
  if (contains(lines, "\nversion: 1\n") || contains(lines, "\nversion: 1\r")) return true;
  // Templates and files of several documents have `services` too, and belong to other tools.
  return contains(lines, "\nservices:") && !contains(text, "{{") && !contains(text, "\n---");
}

// Keeps only a file's ASCII characters, which is enough to recognise one that cannot be decoded.
std::string ascii_only(std::string_view bytes) {
  std::string ascii(bytes);
  std::erase_if(ascii, [](unsigned char byte) { return byte == 0 || byte >= 0x80; });
  return ascii;
}

Model invalid_file(const std::string& file, const Problem& problem) {
  Model model;
  model.problems.push_back({problem, Place{file, problem.at}});
  return model;
}

// JSON is valid YAML, except for its escapes of UTF-16 surrogates. Each is replaced by an escape of
// the same length, so that columns stay right.
void replace_surrogate_escapes(std::string& json) {
  constexpr std::string_view replacement = "\\ufffd";
  std::size_t backslash = json.find('\\');
  while (backslash != std::string::npos && backslash + replacement.size() <= json.size()) {
    const std::string start = to_lower(json.substr(backslash, 4));
    const bool is_surrogate = start >= "\\ud8" && start <= "\\udf";
    if (is_surrogate) json.replace(backslash, replacement.size(), replacement);
    // The escaped character is skipped, because it may be another backslash.
    backslash = json.find('\\', backslash + 2);
  }
}

}  // namespace

std::optional<Model> read_model(std::string_view bytes, const std::string& file,
                                Selection selection) {
  const bool is_named = selection == Selection::named;
  // Any file may turn out to be a policy, so all are decoded as the library decodes a policy.
  auto text = decode_stored_text(bytes);
  if (!text) {
    if (!is_named && !looks_checkable(file, ascii_only(bytes))) return std::nullopt;
    return invalid_file(file, {Position{}, text.error().message, text.error().fix});
  }
  const std::string_view content = trim(*text);
  if (content.starts_with('[') || content.starts_with('{')) replace_surrogate_escapes(*text);
  const auto parsed = yaml::parse(*text);
  if (!parsed) {
    if (!is_named && !looks_checkable(file, *text)) return std::nullopt;
    return invalid_file(file, parsed.error());
  }

  const yaml::Node& root = **parsed;
  if (is_docker_file(root)) return from_docker(root, file);
  if (is_compose_file(root, selection)) return from_compose(root, file);
  if (!is_policy_file(root, selection)) return std::nullopt;
  if (std::ssize(bytes) > max_policy_size.count) {
    return invalid_file(file, {Position{}, "a policy may be at most 1MiB", "Make it smaller."});
  }
  return from_policy(root, file);
}

}  // namespace mayfly::linter

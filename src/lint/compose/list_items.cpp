#include "lint/compose/list_items.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "lint/container_settings.hpp"
#include "lint/paths.hpp"

namespace mayfly::linter {
namespace {

// After each document, Compose rewrites the short forms of mounts and devices as long ones, so the
// same text in a later document is no copy of them. A list's item has no key of its own, and gets
// this one to show that it has been rewritten.
constexpr std::string_view rewritten_mark = "rewritten";

// Returns a text that two values share only if they are the same, whatever the order of their keys.
std::string fingerprint(const Tree& value) {
  std::vector<std::string> children;
  children.reserve(value.children.size());
  for (const Tree& child : value.children) children.push_back(fingerprint(child));
  if (value.is_map()) std::ranges::sort(children);
  return fmt::format("{}:{}{}:{}[{}]", value.key.size(), value.key, value.text.size(), value.text,
                     join(children));
}

// The same relative path is another file if it starts from another folder.
std::string item_fingerprint(const Tree& list, const Tree& item) {
  const bool holds_paths = list.key == "volumes" || list.key == "env_file";
  const Tree* const source = item.find(list.key == "volumes" ? "source" : "path");
  const std::string& path = source != nullptr ? source->text : item.text;
  const bool is_relative = holds_paths && !path.empty() && !path.starts_with('/');
  return fingerprint(item) + (is_relative ? item.file->folder : "");
}

std::string text_at(const Tree& map, std::string_view key) {
  const Tree* const value = map.find(key);
  return value != nullptr ? value->text : "";
}

std::string text_before_equals(const Tree& item) {
  return item.text.substr(0, item.text.find('='));
}

// Two short forms are the same port if they are written alike.
std::string port_identity(const Tree& port) {
  if (!port.is_map()) return port.text;
  return join({text_at(port, "host_ip"), text_at(port, "published"), text_at(port, "target"),
               text_at(port, "protocol")});
}

std::string written_volume_target(const Tree& volume) {
  if (volume.is_map()) return text_at(volume, "target");
  const std::string target = parse_mount(volume.text).target;
  return volume.key == rewritten_mark ? clean_path(target) : target;
}

std::string clean_volume_target(const Tree& volume) {
  return clean_path(written_volume_target(volume));
}

std::string device_target(const Tree& device) {
  if (device.is_map()) return text_at(device, device.find("target") ? "target" : "source");
  const auto parts = split(device.text, ':');
  return std::string(parts.size() > 1 ? parts[1] : parts[0]);
}

// To Compose, "./.env" and ".env" are two items.
std::string env_file_identity(const Tree& entry) {
  const std::string path = entry.is_map() ? text_at(entry, "path") : entry.text;
  return path.starts_with('/') ? path : path_from(entry.file->folder, "") + path;
}

std::string grant_target(const char* default_folder, const Tree& grant) {
  if (!grant.is_map()) return default_folder + grant.text;
  if (grant.find("target") != nullptr) return text_at(grant, "target");
  return default_folder + text_at(grant, "source");
}
std::string secret_identity(const Tree& grant) { return grant_target("/run/secrets/", grant); }
std::string config_identity(const Tree& grant) { return grant_target("/", grant); }

struct UniqueList {
  std::string_view setting;
  /// Two items set the same thing if this is the same for both.
  std::string (*identity_of)(const Tree& item);
  bool has_short_form = false;
};

constexpr std::array unique_lists{
    UniqueList{.setting = "cap_add", .identity_of = text_before_equals},
    UniqueList{.setting = "configs", .identity_of = config_identity, .has_short_form = true},
    UniqueList{.setting = "devices", .identity_of = device_target, .has_short_form = true},
    UniqueList{.setting = "env_file", .identity_of = env_file_identity},
    UniqueList{.setting = "environment", .identity_of = text_before_equals},
    UniqueList{.setting = "ports", .identity_of = port_identity},
    UniqueList{.setting = "secrets", .identity_of = secret_identity, .has_short_form = true},
    UniqueList{.setting = "tmpfs", .identity_of = text_before_equals},
    // Compose compares the targets as they are written, and again once it has cleaned them.
    UniqueList{.setting = "volumes", .identity_of = written_volume_target},
    UniqueList{.setting = "volumes", .identity_of = clean_volume_target, .has_short_form = true},
};

void keep_last_of_each(Tree& list, const UniqueList& rule, Budget& budget) {
  budget.spend_on_lookups(list.children.size());
  std::vector<Tree> kept;
  std::unordered_map<std::string, std::size_t> index_of_identity;
  for (Tree& item : list.children) {
    if (rule.has_short_form && item.is_scalar()) item.key = rewritten_mark;
    const std::string identity = rule.identity_of(item);
    budget.spend_on_text(identity.size() + item.text.size());
    const auto [known, is_new] = index_of_identity.emplace(identity, kept.size());
    // Two identities that are not known can differ.
    if (is_new || contains(identity, unknown_text)) {
      kept.push_back(std::move(item));
    } else {
      kept[known->second] = std::move(item);
    }
  }
  list.children = std::move(kept);
}

}  // namespace

void append_new_items(Tree& list, Tree later, Budget& budget) {
  std::unordered_set<std::string> seen;
  const auto is_new = [&](const Tree& item) {
    std::string text = item_fingerprint(list, item);
    budget.spend_on_lookups(1);
    budget.spend_on_text(text.size());
    // Two items of which nothing is known can differ.
    return item.text == unknown_text || seen.insert(std::move(text)).second;
  };
  for (const Tree& item : list.children) is_new(item);
  for (Tree& item : later.children) {
    if (is_new(item)) list.children.push_back(std::move(item));
  }
}

void keep_last_items(Tree& project, Budget& budget) {
  Tree* const services = project.find("services");
  if (services == nullptr) return;
  for (Tree& service : services->children) {
    budget.spend_on_lookups(service.children.size() + 1);
    for (Tree& setting : service.children) {
      if (!setting.is_list()) continue;
      for (const UniqueList& rule : unique_lists) {
        if (rule.setting == setting.key) keep_last_of_each(setting, rule, budget);
      }
    }
  }
}

void normalize_env_file_paths(Tree& project) {
  Tree* const services = project.find("services");
  if (services == nullptr) return;
  for (Tree& service : services->children) {
    Tree* const entries = service.find("env_file");
    if (entries == nullptr) continue;
    for (Tree& entry : entries->children) {
      Tree* const path = entry.is_map() ? entry.find("path") : &entry;
      if (path != nullptr && path->text.starts_with("./")) path->text = normal_path(path->text);
    }
  }
}

}  // namespace mayfly::linter

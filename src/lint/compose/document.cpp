#include "lint/compose/document.hpp"

#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::linter {
namespace {

constexpr std::string_view reset_tag = "!reset";
constexpr std::string_view override_tag = "!override";
constexpr std::string_view binary_tag = "tag:yaml.org,2002:binary";

// No rule reads the other top-level keys, such as the extensions that hold anchors.
bool is_read_section(std::string_view key) {
  return is_one_of(key, "include services volumes networks secrets configs");
}

class Converter {
 public:
  Converter(const TreeFile& file, const Variables& variables, Budget& budget)
      : file_(file), lookup_(lookup_in(variables)), budget_(budget) {}

  // Inside a value that has !override, Compose takes no notice of !reset.
  void add_entry(const yaml::Entry& entry, Tree& map, bool is_in_override) {
    if (entry.value->tag == reset_tag && !is_in_override) return;
    budget_.spend_on_text(entry.key->text.size());
    Tree& child = map.children.emplace_back(convert(*entry.value, is_in_override));
    child.key = entry.key->text;
    child.key_at = entry.key->at;
  }

 private:
  Tree convert(const yaml::Node& node, bool is_in_override) {
    if (node.tag == override_tag) is_in_override = true;
    budget_.spend_on_values(1);
    Tree tree{.kind = node.kind, .file = &file_, .at = node.at};
    if (tree.is_scalar()) {
      Expanded expanded = node.tag == binary_tag ? expand_binary(node.text) : expand(node.text);
      tree.text = std::move(expanded.text);
      tree.substitution = std::move(expanded.substitution);
    }
    tree.children.reserve(node.items.size() + node.entries.size());
    for (const yaml::NodePtr& item : node.items) {
      if (item->tag == reset_tag && !is_in_override) continue;
      tree.children.push_back(convert(*item, is_in_override));
    }
    for (const yaml::Entry& entry : node.entries) add_entry(entry, tree, is_in_override);
    return tree;
  }

  Expanded expand(const std::string& text) { return interpolate(text, lookup_, budget_); }

  // Compose decodes a value with the tag !!binary, and then uses it like any other text.
  Expanded expand_binary(const std::string& base64) {
    budget_.spend_on_text(base64.size());
    const std::optional<std::string> bytes = from_base64(base64);
    const bool is_text = bytes && is_utf8(*bytes) && bytes->find('\0') == std::string::npos;
    return is_text ? expand(*bytes) : Expanded{std::string(unknown_text)};
  }

  const TreeFile& file_;
  Lookup lookup_;
  Budget& budget_;
};

void add_resets(const yaml::Entry& entry, Tree& resets) {
  const yaml::Node& value = *entry.value;
  Tree below;
  if (value.tag != reset_tag && value.tag != override_tag) {
    for (const yaml::Entry& inner : value.entries) add_resets(inner, below);
    if (below.children.empty()) return;
    below.kind = Tree::Kind::map;
  }
  below.key = entry.key->text;
  resets.children.push_back(std::move(below));
}

// Turns a scalar into a list or a map that holds only that scalar.
void wrap(Tree& scalar, Tree::Kind kind, const char* key) {
  Tree inner = scalar;
  inner.key = key;
  scalar.kind = kind;
  scalar.text.clear();
  scalar.children.push_back(std::move(inner));
}

void turn_names_into_keys(Tree& list) {
  std::set<std::string> seen;
  std::vector<Tree> entries;
  for (Tree& item : list.children) {
    if (!seen.insert(item.text).second) continue;
    item.key = std::exchange(item.text, "");
    item.key_at = item.at;
    item.kind = Tree::Kind::null;
    entries.push_back(std::move(item));
  }
  list.kind = Tree::Kind::map;
  list.children = std::move(entries);
}

// Gives the settings that have a short form their long one, so that the two can be merged.
void expand_short_forms(Tree& service) {
  for (Tree& setting : service.children) {
    if (setting.is_list() && setting.key == "networks") turn_names_into_keys(setting);
    if (!setting.is_scalar()) continue;
    if (setting.key == "build") wrap(setting, Tree::Kind::map, "context");
    if (setting.key == "extends") wrap(setting, Tree::Kind::map, "service");
    if (setting.key == "env_file" || setting.key == "tmpfs") wrap(setting, Tree::Kind::list, "");
  }
}

std::string without_unknown_parts(std::string_view text) {
  std::string known;
  while (true) {
    const std::size_t at = text.find(unknown_text);
    known += text.substr(0, at);
    if (at == std::string_view::npos) return known;
    text.remove_prefix(at + unknown_text.size());
  }
}

// Compose takes an unset variable for empty, so "${UNSET}true" is true and "${UNSET}host" is the
// host. Any other flag that is partly unknown becomes wholly so.
void resolve_partly_unknown_words(Tree& setting) {
  if (setting.key == "environment") return;
  for (Tree& inner : setting.children) resolve_partly_unknown_words(inner);
  if (!contains(setting.text, unknown_text)) return;
  const std::string known = without_unknown_parts(setting.text);
  if (is_one_of(setting.key, "privileged read_only use_api_socket")) {
    setting.text = is_one_of(to_lower(known), "true yes on y") ? known : std::string(unknown_text);
  } else if (is_one_of(setting.key, "network_mode network pid ipc uts userns_mode cgroup")) {
    if (known == "host") setting.text = known;
  }
}

}  // namespace

Document read_document(const yaml::Node& root, const TreeFile& file, const Variables& variables,
                       Budget& budget) {
  Document document{.values = {.kind = Tree::Kind::map, .file = &file, .at = root.at},
                    .resets = {.kind = Tree::Kind::map}};
  Converter converter(file, variables, budget);
  budget.spend_on_lookups(root.entries.size());
  for (const yaml::Entry& section : root.entries) {
    if (!is_read_section(section.key->text)) continue;
    converter.add_entry(section, document.values, /*is_in_override=*/false);
    add_resets(section, document.resets);
  }
  if (Tree* const services = document.values.find("services")) {
    for (Tree& service : services->children) {
      expand_short_forms(service);
      for (Tree& setting : service.children) resolve_partly_unknown_words(setting);
    }
  }
  return document;
}

}  // namespace mayfly::linter

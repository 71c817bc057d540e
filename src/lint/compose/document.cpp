#include "lint/compose/document.hpp"

#include <set>
#include <string>
#include <utility>

#include "base/text.hpp"

namespace mayfly::linter {
namespace {

constexpr std::string_view reset_tag = "!reset";
constexpr std::string_view override_tag = "!override";

// No rule reads the other top-level keys, such as the extensions that hold anchors.
bool is_read_section(std::string_view key) {
  return is_one_of(key, "include services volumes networks secrets configs");
}

class Converter {
 public:
  Converter(const TreeFile& file, const Variables& variables, Budget& budget)
      : file_(file), lookup_(lookup_in(variables)), budget_(budget) {}

  void add_entry(const yaml::Entry& entry, Tree& map) {
    if (entry.value->tag == reset_tag) return;
    budget_.spend_on_text(entry.key->text.size());
    Tree& child = map.children.emplace_back(convert(*entry.value));
    child.key = entry.key->text;
    child.key_at = entry.key->at;
  }

 private:
  Tree convert(const yaml::Node& node) {
    budget_.spend_on_values(1);
    Tree tree{.kind = node.kind, .file = &file_, .at = node.at};
    if (tree.is_scalar()) {
      Expanded expanded = interpolate(node.text, lookup_, budget_);
      tree.text = std::move(expanded.text);
      tree.substitution = std::move(expanded.substitution);
    }
    tree.children.reserve(node.items.size() + node.entries.size());
    for (const yaml::NodePtr& item : node.items) {
      if (item->tag != reset_tag) tree.children.push_back(convert(*item));
    }
    for (const yaml::Entry& entry : node.entries) add_entry(entry, tree);
    return tree;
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

}  // namespace

Document read_document(const yaml::Node& root, const TreeFile& file, const Variables& variables,
                       Budget& budget) {
  Document document{.values = {.kind = Tree::Kind::map, .file = &file, .at = root.at},
                    .resets = {.kind = Tree::Kind::map}};
  Converter converter(file, variables, budget);
  budget.spend_on_lookups(root.entries.size());
  for (const yaml::Entry& section : root.entries) {
    if (!is_read_section(section.key->text)) continue;
    converter.add_entry(section, document.values);
    add_resets(section, document.resets);
  }
  if (Tree* const services = document.values.find("services")) {
    for (Tree& service : services->children) expand_short_forms(service);
  }
  return document;
}

}  // namespace mayfly::linter

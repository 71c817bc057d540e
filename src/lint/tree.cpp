#include "lint/tree.hpp"

#include <algorithm>

namespace mayfly::linter {

const Tree* Tree::find(std::string_view wanted) const {
  const auto found = std::ranges::find(children, wanted, &Tree::key);
  return is_map() && found != children.end() ? &*found : nullptr;
}

Tree* Tree::find(std::string_view wanted) {
  const auto found = std::ranges::find(children, wanted, &Tree::key);
  return is_map() && found != children.end() ? &*found : nullptr;
}

std::optional<Tree> Tree::take(std::string_view wanted) {
  const Tree* const found = find(wanted);
  if (found == nullptr) return std::nullopt;
  Tree taken = *found;
  std::erase_if(children, [wanted](const Tree& child) { return child.key == wanted; });
  return taken;
}

Tree to_tree(const yaml::Node& node, const TreeFile& file) {
  Tree tree{.kind = node.kind, .file = &file, .at = node.at, .text = node.text};
  tree.children.reserve(node.items.size() + node.entries.size());
  for (const yaml::NodePtr& item : node.items) tree.children.push_back(to_tree(*item, file));
  for (const yaml::Entry& entry : node.entries) {
    Tree& child = tree.children.emplace_back(to_tree(*entry.value, file));
    child.key = entry.key->text;
    child.key_at = entry.key->at;
  }
  return tree;
}

}  // namespace mayfly::linter

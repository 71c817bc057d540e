#include "lint/compose/merge.hpp"

#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "lint/compose/list_items.hpp"

namespace mayfly::linter {
namespace {

using Merge = void (*)(Tree& base, Tree later, Budget& budget);

void replace_value(Tree& base, Tree later, Budget& /*budget*/) { base = std::move(later); }

// Merges two values. If both are maps, `merge_entry` merges the values of the keys that they share.
void merge_with(Merge merge_entry, Tree& base, Tree later, Budget& budget) {
  if (later.kind == Tree::Kind::null) return;
  if (later.kind != base.kind || later.is_scalar()) {
    base = std::move(later);
    return;
  }
  if (later.is_list()) {
    append_new_items(base, std::move(later), budget);
    return;
  }
  budget.spend_on_lookups(base.children.size() + later.children.size());
  std::unordered_map<std::string, std::size_t> index_of_key;
  for (std::size_t index = 0; index < base.children.size(); ++index) {
    index_of_key.emplace(base.children[index].key, index);
  }
  for (Tree& entry : later.children) {
    const auto found = index_of_key.find(entry.key);
    if (found == index_of_key.end()) {
      base.children.push_back(std::move(entry));
    } else {
      merge_entry(base.children[found->second], std::move(entry), budget);
    }
  }
}

void merge_values(Tree& base, Tree later, Budget& budget) {
  merge_with(merge_values, base, std::move(later), budget);
}

void merge_setting(Tree& base, Tree later, Budget& budget) {
  if (later.key == "environment") {
    list_environment(base);
    list_environment(later);
  }
  const Merge merge_entry = later.key == "ulimits" ? replace_value : merge_values;
  merge_with(merge_entry, base, std::move(later), budget);
}

void merge_section(Tree& base, Tree later, Budget& budget) {
  const Merge merge_entry = later.key == "services" ? merge_services : merge_values;
  merge_with(merge_entry, base, std::move(later), budget);
}

}  // namespace

void merge_files(Tree& base, Tree later, Budget& budget) {
  merge_with(merge_section, base, std::move(later), budget);
}

void merge_services(Tree& base, Tree later, Budget& budget) {
  merge_with(merge_setting, base, std::move(later), budget);
}

void apply_resets(Tree& map, const Tree& resets, Budget& budget) {
  if (!map.is_map() || resets.children.empty()) return;
  budget.spend_on_lookups(map.children.size() + resets.children.size());
  std::unordered_map<std::string_view, const Tree*> reset_of_key;
  for (const Tree& reset : resets.children) reset_of_key.emplace(reset.key, &reset);
  std::vector<Tree> kept;
  for (Tree& entry : map.children) {
    if (const auto found = reset_of_key.find(entry.key); found != reset_of_key.end()) {
      if (!found->second->is_map()) continue;
      apply_resets(entry, *found->second, budget);
    }
    kept.push_back(std::move(entry));
  }
  map.children = std::move(kept);
}

void lay_over(Tree& project, Tree values, const Tree& resets, Budget& budget) {
  apply_resets(project, resets, budget);
  merge_files(project, std::move(values), budget);
  keep_last_items(project, budget);
}

void list_environment(Tree& environment) {
  if (!environment.is_map()) return;
  environment.kind = Tree::Kind::list;
  for (Tree& variable : environment.children) {
    if (variable.kind == Tree::Kind::null) {
      variable.kind = Tree::Kind::scalar;
      variable.text = variable.key;
      variable.at = variable.key_at;
    } else {
      variable.text.insert(0, variable.key + "=");
    }
    variable.key.clear();
  }
}

}  // namespace mayfly::linter

#pragma once

#include "lint/compose/budget.hpp"
#include "lint/tree.hpp"

/// Compose's rules for laying one file over another. Maps are merged key by key, lists are joined,
/// and any other value replaces the earlier one. list_items.hpp says what becomes of a joined list
/// that names something twice.
namespace mayfly::linter {

/// Merges the top-level maps of two files.
void merge_files(Tree& base, Tree later, Budget& budget);
void merge_services(Tree& base, Tree later, Budget& budget);

/// Removes from the map the keys that a Document's `resets`, or the matching part of it, names.
void apply_resets(Tree& map, const Tree& resets, Budget& budget);

/// Lays a document's values over a project: it applies the resets, merges, and then keeps the last
/// of the items that set the same thing.
void lay_over(Tree& project, Tree values, const Tree& resets, Budget& budget);

/// Turns a service's `environment` from a map into a list of "NAME=value" and "NAME".
void list_environment(Tree& environment);

}  // namespace mayfly::linter

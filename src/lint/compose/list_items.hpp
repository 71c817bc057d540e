#pragma once

#include <string>

#include "lint/compose/budget.hpp"
#include "lint/tree.hpp"

/// Compose's two rules for a list that names something twice. They are applied at different times,
/// and that decides which item wins. If `extends` gives a variable the values 1, 2 and 1 in one
/// file, the last is dropped as a copy of the first, and the container gets 2.
namespace mayfly::linter {

/// Appends the later list's items, apart from those that are copies of an item already there.
void append_new_items(Tree& list, Tree later, Budget& budget);

/// Where items of a service's list set the same thing, such as the mount at one target, this puts
/// the last in the place of the first and removes the others. Compose does so after each document.
void keep_last_items(Tree& project, Budget& budget);

/// Removes a leading "./" from each `env_file`. Compose does so for an included or extended file,
/// which makes the item the same as one that is written without.
void normalize_env_file_paths(Tree& project);

}  // namespace mayfly::linter

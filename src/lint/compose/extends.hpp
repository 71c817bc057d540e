#pragma once

#include "lint/compose/document.hpp"
#include "lint/compose/project_files.hpp"

namespace mayfly::linter {

/// Merges each service of the document that has `extends` over the service that it names.
void apply_extends(Document& document, const Variables& variables, ProjectFiles& files);

}  // namespace mayfly::linter

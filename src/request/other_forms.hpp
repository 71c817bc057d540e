#pragma once

namespace mayfly {

/// The form of a result that holds all those which have no place of their own, as a JSON object
/// whose keys are their MIME types. Python's kernel sends it only to a run that asks for it.
constexpr const char* other_forms_type = "application/vnd.mayfly.forms+json";

}  // namespace mayfly

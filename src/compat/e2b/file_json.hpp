#pragma once

#include <string>

#include "base/json.hpp"
#include "sandbox/file_details.hpp"

/// Files and their changes, in the JSON that E2B's clients read.
namespace mayfly::compat::e2b {

[[nodiscard]] Json entry_json(const FileDetails& file);
/// One item of the reply to an upload.
[[nodiscard]] Json written_file_json(const std::string& path, const wire::Texts& metadata);
[[nodiscard]] Json file_event_json(const FileEvent& event);

}  // namespace mayfly::compat::e2b

#pragma once

#include <vector>

#include "compat/translation.hpp"
#include "wire/messages.hpp"

/// Reads a request that uploads files.
namespace mayfly::compat::e2b {

/// Gives the metadata in the X-Metadata-KEY headers, with the keys in lower case.
[[nodiscard]] Expected<wire::Texts> read_metadata_headers(const Exchange& exchange);

/// Takes the body, which is a multipart form or one file's bytes, and may be compressed with gzip.
/// What it grows to is charged to the caller, and has the limit of any body. The paths are
/// absolute.
[[nodiscard]] Expected<std::vector<File>> take_uploaded_files(Exchange& exchange);

}  // namespace mayfly::compat::e2b

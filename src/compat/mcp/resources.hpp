#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"

// A sandbox's files as MCP's resources: their URIs, their types and their contents. It does no I/O.
namespace mayfly::compat::mcp {

struct SessionFile {
  std::string session;
  std::string path;
};

/// The URI by which resources/read returns the file.
[[nodiscard]] std::string session_file_uri(const SessionFile& file);
/// Returns nothing unless the URI has the form that session_file_uri gives.
[[nodiscard]] std::optional<SessionFile> parse_session_file_uri(std::string_view uri);
/// The entry of resources/templates/list for those URIs.
[[nodiscard]] Json session_file_template();
/// Names a file whose sandbox is gone, so resources/read does not know this URI.
[[nodiscard]] std::string run_file_uri(std::string_view run_id, std::string_view path);

/// The MIME type of an image that models can see. It is empty for any other bytes.
[[nodiscard]] std::string_view image_type(std::string_view bytes);
/// Tells whether the bytes are UTF-8 with no NUL.
[[nodiscard]] bool is_text(std::string_view bytes);

/// A whole file's MIME type, from its first bytes or its name.
[[nodiscard]] std::string_view mime_type(std::string_view path, std::string_view bytes);
/// MCP's TextResourceContents if the bytes are text, and otherwise its BlobResourceContents.
[[nodiscard]] Json resource_contents(const std::string& uri, std::string_view type,
                                     std::string_view bytes);

}  // namespace mayfly::compat::mcp

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "compat/judge0/submission.hpp"

namespace mayfly::compat::judge0 {

/// Which fields of a record a client asks for, and in which encoding.
struct View {
  std::vector<std::string> fields;
  Encoding encoding = Encoding::plain;
};

/// Reads the query's `base64_encoded`.
[[nodiscard]] Encoding read_encoding(const http::Fields& query);
/// Reads that and `fields`. Fails with "invalid_request".
[[nodiscard]] Expected<View> read_view(const http::Fields& query);

/// The record as the client sees it. Returns nothing if a plain text is not UTF-8.
[[nodiscard]] std::optional<Json> render(const Json& record, const View& view);

}  // namespace mayfly::compat::judge0

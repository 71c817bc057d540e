#pragma once

#include "base/json.hpp"
#include "compat/reader.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/request.hpp"

namespace mayfly::compat::judge0 {

/// How a client sends and receives a submission's texts. Its query's `base64_encoded` decides.
enum class Encoding { plain, base64 };

struct Submission {
  Request request;
  /// The fields that a client can ask for. Texts are held as exact bytes.
  Json record;
};

/// Reads a submission. The reader's outcome tells whether it is valid.
[[nodiscard]] Submission read_submission(Reader& reader, const Policy& policy, Encoding encoding);

/// Judge0 has null for an empty text.
[[nodiscard]] inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace mayfly::compat::judge0

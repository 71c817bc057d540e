#pragma once

#include <string>
#include <vector>

#include "http/exchange.hpp"

namespace mayfly::http {

struct FormFile {
  std::string filename;
  std::string content;
};

/// Takes the exchange's multipart/form-data body, and returns its parts that are named "file".
/// Fails with "invalid_request" if the body is malformed, has no file or has over 1,000 parts.
[[nodiscard]] Expected<std::vector<FormFile>> take_form_files(Exchange& exchange);

}  // namespace mayfly::http

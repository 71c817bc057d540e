#pragma once

#include <string_view>
#include <vector>

#include "http/multipart.hpp"

namespace mayfly::fuzz {

/// Gives a body to http::take_form_files. libmicrohttpd parses a form only on a connection, so the
/// body goes through a server on loopback.
[[nodiscard]] Expected<std::vector<http::FormFile>> parse_form(std::string_view content_type,
                                                               std::string_view body);

}  // namespace mayfly::fuzz

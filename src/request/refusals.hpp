#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "base/fail.hpp"
#include "base/units.hpp"

/// The errors with which the checks of a run and of a grade refuse a request.
namespace mayfly::request_refusals {

[[nodiscard]] inline Failure invalid(std::string message, std::string fix) {
  return fail("invalid_request", std::move(message), std::move(fix));
}

/// `what` ends in its verb, as in "the code is".
[[nodiscard]] inline Failure too_large(const std::string& what, Bytes limit, std::string fix) {
  return fail("request_too_large", fmt::format("{} larger than {}", what, format_size(limit)),
              std::move(fix));
}

}  // namespace mayfly::request_refusals

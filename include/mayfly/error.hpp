#pragma once

#include <string>
#include <tl/expected.hpp>

namespace mayfly {

/// mayfly's own failure, or a bad policy or request. A guest that fails is a Result, not an Error.
struct Error {
  std::string code;        ///< A stable word, such as "engine_unreachable". Expect new ones.
  std::string message;     ///< The cause.
  std::string fix;         ///< What to do about it.
  bool retryable = false;  ///< True if the same call may succeed later.
};

template <class T>
using Expected = tl::expected<T, Error>;

/// Returns the error as one JSON object.
[[nodiscard]] std::string to_json(const Error& error);

}  // namespace mayfly

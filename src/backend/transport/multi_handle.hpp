#pragma once

#include <curl/curl.h>

namespace mayfly {

/// Returns a new multi handle of libcurl whose descriptors are close-on-exec. The caller owns it.
/// Thread-safe.
[[nodiscard]] CURLM* new_multi_handle();

}  // namespace mayfly

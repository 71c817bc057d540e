#include "http/query.hpp"

#include <microhttpd.h>

#include <algorithm>

namespace mayfly::http {

std::string decode_query_part(std::string_view encoded) {
  std::string text(encoded);
  std::ranges::replace(text, '+', ' ');
  text.resize(MHD_http_unescape(text.data()));
  return text;
}

}  // namespace mayfly::http

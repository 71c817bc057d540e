#include <microhttpd.h>

#include "base/json.hpp"
#include "server/exchange.hpp"

namespace mayfly::server {

Response problem(const Error& error) {
  static const std::map<std::string, unsigned> statuses{{"bad_request", 400},
                                                        {"invalid_json", 400},
                                                        {"invalid_request", 400},
                                                        {"unknown_policy", 400},
                                                        {"unauthorized", 401},
                                                        {"forbidden", 403},
                                                        {"not_found", 404},
                                                        {"method_not_allowed", 405},
                                                        {"request_timeout", 408},
                                                        {"request_too_large", 413},
                                                        {"unsupported_media_type", 415},
                                                        {"rate_limited", 429},
                                                        {"too_many_sessions", 429},
                                                        {"session_ended", 404},
                                                        {"file_not_found", 404},
                                                        {"file_refused", 400},
                                                        {"file_exists", 409},
                                                        {"session_busy", 409},
                                                        {"unsupported", 501}};
  const auto known = statuses.find(error.code);
  // All else is a failure on this side, which another node or a later try may not have.
  Response response{known == statuses.end() ? 503 : known->second, "application/problem+json"};
  response.body = dump({{"title", MHD_get_reason_phrase_for(response.status)},
                        {"status", response.status},
                        {"code", error.code},
                        {"message", error.message},
                        {"fix", error.fix},
                        {"retryable", error.retryable}});
  if (response.status == 503 || response.status == 429)
    response.headers["Retry-After"] = error.retryable ? "1" : "60";
  if (response.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace mayfly::server

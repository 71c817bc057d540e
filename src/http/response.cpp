#include "http/response.hpp"

#include <microhttpd.h>

#include <utility>

namespace mayfly::http {

std::string field(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

Response json_reply(const Json& body, unsigned status) {
  return {.status = status, .body = dump(body)};
}

Response no_content() { return {.status = 204}; }

Response streamed_reply(std::string content_type,
                        std::function<std::optional<std::string>()> next_piece) {
  // The header keeps nginx from buffering the stream.
  return {.content_type = std::move(content_type),
          .headers = {{"X-Accel-Buffering", "no"}},
          .next_piece = std::move(next_piece)};
}

Response download(std::string bytes) {
  return {
      .content_type = "application/octet-stream",
      .body = std::move(bytes),
      .headers = {{"Content-Disposition", "attachment"}, {"Content-Security-Policy", "sandbox"}}};
}

unsigned status_for(const Error& error) {
  static const std::map<std::string, unsigned> statuses{
      {"bad_request", 400},        {"file_refused", 400},
      {"invalid_json", 400},       {"invalid_request", 400},
      {"unknown_policy", 400},     {"unauthorized", 401},
      {"forbidden", 403},          {"file_not_found", 404},
      {"not_found", 404},          {"session_ended", 404},
      {"method_not_allowed", 405}, {"request_timeout", 408},
      {"file_exists", 409},        {"session_busy", 409},
      {"request_too_large", 413},  {"unsupported_media_type", 415},
      {"rate_limited", 429},       {"too_many_sessions", 429},
      {"checker_failed", 422},     {"unsupported", 501},
      {"process_not_found", 404},  {"stdin_closed", 409},
      {"stdin_blocked", 409},      {"too_many_processes", 429}};
  const auto known = statuses.find(error.code);
  // Any other error is a failure of this server, which another node or a later try may not have.
  return known == statuses.end() ? 503 : known->second;
}

Response problem(const Error& error) {
  const unsigned status = status_for(error);
  Response response{.status = status, .content_type = "application/problem+json"};
  response.body = dump({{"title", MHD_get_reason_phrase_for(status)},
                        {"status", status},
                        {"code", error.code},
                        {"message", error.message},
                        {"fix", error.fix},
                        {"retryable", error.retryable}});
  if (status == 503 || status == 429)
    response.headers["Retry-After"] = error.retryable ? "1" : "60";
  if (status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace mayfly::http

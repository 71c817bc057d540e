#include "compat/e2b/connect.hpp"

#include <map>

#include "compat/translation.hpp"

namespace mayfly::compat::e2b::connect {
namespace {

constexpr std::size_t header_size = 5;
constexpr char no_flags = 0;
constexpr char end_of_stream_flag = 2;
constexpr std::size_t max_json_values = 10'000;

std::string frame_with_flags(char flags, const Json& message) {
  const std::string text = dump(message);
  std::string header(1, flags);
  for (const unsigned shift : {24, 16, 8, 0}) header += static_cast<char>(text.size() >> shift);
  return header + text;
}

bool is_one_plain_frame(std::string_view body) {
  if (body.size() < header_size || body.front() != no_flags) return false;
  std::size_t size = 0;
  for (const unsigned char byte : body.substr(1, header_size - 1)) size = (size << 8U) | byte;
  return body.size() == header_size + size;
}

std::string_view code_of(const Error& error) {
  // To E2B's clients, this code means that the sandbox is gone.
  if (error.code == "session_ended") return "unavailable";
  if (error.code.starts_with("stdin_")) return "failed_precondition";
  static const std::map<unsigned, std::string_view> by_status{
      {400, "invalid_argument"},   {401, "unauthenticated"}, {403, "permission_denied"},
      {404, "not_found"},          {409, "already_exists"},  {413, "invalid_argument"},
      {429, "resource_exhausted"}, {501, "unimplemented"}};
  const auto known = by_status.find(http::status_for(error));
  return known == by_status.end() ? "internal" : known->second;
}

}  // namespace

Expected<Json> read_message(std::string_view body) {
  if (!is_one_plain_frame(body))
    return fail("invalid_request", "the body is not one uncompressed Connect frame", "");
  return parse_json(body.substr(header_size), max_json_values);
}

std::string frame(const Json& message) { return frame_with_flags(no_flags, message); }

std::string end_frame() { return frame_with_flags(end_of_stream_flag, Json::object()); }

std::string error_frame(std::string_view code, const std::string& message) {
  return frame_with_flags(end_of_stream_flag, {{"error", {{"code", code}, {"message", message}}}});
}

std::string error_frame(const Error& error) {
  return error_frame(code_of(error), error_text(error));
}

Response unary_refusal(const Error& error) {
  Response response =
      refusal_with_body(error, {{"code", code_of(error)}, {"message", error_text(error)}});
  if (error.code == "session_ended") response.status = 502;
  return response;
}

Response stream_refusal(const Error& error) {
  return {.content_type = stream_type, .body = error_frame(error)};
}

}  // namespace mayfly::compat::e2b::connect

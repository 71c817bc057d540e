#include "server/adapters/e2b/connect.hpp"

#include "server/adapters/translation.hpp"

namespace mayfly::server::e2b::connect {
namespace {

constexpr std::size_t header_size = 5;

std::string framed(char flags, const Json& message) {
  const std::string text = dump(message);
  std::string header(1, flags);
  for (const unsigned shift : {24, 16, 8, 0}) header += static_cast<char>(text.size() >> shift);
  return header + text;
}

}  // namespace

Expected<Json> read_message(std::string_view body) {
  std::size_t size = 0;
  for (const unsigned char byte : body.substr(0, header_size)) size = size << 8U | byte;
  // With any flag set, such as that of compression, the size is off too.
  if (body.size() != header_size + size)
    return fail("invalid_request", "the body is not one uncompressed Connect frame", "");
  return parse_json(body.substr(header_size), 10'000);
}

std::string frame(const Json& message) { return framed(0, message); }

std::string last_frame(std::string_view code, const std::string& message) {
  return framed(
      2, code.empty() ? Json::object() : Json{{"error", {{"code", code}, {"message", message}}}});
}

std::string_view code_of(const Error& error) {
  static const std::map<unsigned, std::string_view> codes{
      {400, "invalid_argument"},   {401, "unauthenticated"}, {403, "permission_denied"},
      {404, "not_found"},          {409, "already_exists"},  {413, "invalid_argument"},
      {429, "resource_exhausted"}, {501, "unimplemented"}};
  // To E2B's clients, this one means that the sandbox is gone.
  if (error.code == "session_ended") return "unavailable";
  const auto known = codes.find(problem(error).status);
  return known == codes.end() ? "internal" : known->second;
}

Response unary_refusal(const Error& error) {
  Response response = reworded(error, {{"code", code_of(error)}, {"message", sentence(error)}});
  if (error.code == "session_ended") response.status = 502;
  return response;
}

Response stream_refusal(const Error& error) {
  return {200, stream_type, last_frame(code_of(error), sentence(error))};
}

}  // namespace mayfly::server::e2b::connect

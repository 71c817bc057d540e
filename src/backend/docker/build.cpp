#include "backend/docker/build.hpp"

#include <fmt/core.h>

#include "backend/common/archive_writer.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

// The engine wraps what a build prints to stderr in these two escape sequences.
std::string without_colour(std::string text) {
  for (const std::string_view escape : {"\x1b[91m", "\x1b[0m"}) {
    const std::size_t position = text.find(escape);
    if (position != std::string::npos) text.erase(position, escape.size());
  }
  return text;
}

}  // namespace

Expected<std::string> run_build(Engine& engine, const Build& build,
                                const std::function<void(std::string_view)>& on_output,
                                const std::stop_token& stop) {
  const auto context = write_archive(ArchiveFormat::tar, {{"Dockerfile", build.dockerfile}});
  if (!context) return failure(context);

  std::string problem;
  std::string id;
  const auto on_line = [&](std::string_view line) {
    const Json event = parse_reply(line);
    if (event.contains("error")) problem = text_of(event["error"]);
    const std::string built_id = text_of(member(member(event, "aux"), "ID"));
    if (!built_id.empty()) id = built_id;
    const std::string output = without_colour(text_of(member(event, "stream")));
    for (const std::string_view output_line : split(output, '\n')) {
      if (!trim(output_line).empty()) on_output(printable(trim(output_line)));
    }
  };
  const auto reply = engine.call(
      {.method = "POST",
       .path = fmt::format("/build?forcerm=1&t={}&networkmode={}&labels={}", url_escape(build.name),
                           url_escape(build.network), url_escape(dump(build.labels))),
       .body = *context,
       .content_type = "application/x-tar",
       .timeout = 15min,
       .stop = stop,
       .on_line = on_line});
  if (!reply) return failure(reply);
  if (!succeeded(*reply)) problem = message_of(*reply);
  if (problem.empty() && !id.empty()) return id;
  return fail("image_build_failed", printable(problem), "Look at the engine's log.");
}

}  // namespace mayfly::docker

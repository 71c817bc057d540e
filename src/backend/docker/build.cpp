#include "backend/docker/build.hpp"

#include <fmt/core.h>

#include "backend/docker/tar.hpp"
#include "base/text.hpp"

namespace mayfly::docker {

Expected<std::string> run_build(Engine& engine, const Build& build,
                                const std::function<void(std::string_view)>& on_output,
                                const std::stop_token& stop) {
  std::string tar;
  append_entry(tar, "Dockerfile", build.dockerfile);
  std::string problem;
  std::string id;
  const auto on_line = [&](std::string_view line) {
    const Json event = parse_reply(line);
    if (event.contains("error")) problem = text_of(event["error"]);
    if (const std::string built = text_of(member(member(event, "aux"), "ID")); !built.empty())
      id = built;
    std::string said = text_of(member(event, "stream"));
    for (const std::string_view colour : {"\x1b[91m", "\x1b[0m"}) {
      if (const std::size_t at = said.find(colour); at != std::string::npos)
        said.erase(at, colour.size());
    }
    for (const std::string_view part : split(said, '\n')) {
      if (!trim(part).empty()) on_output(printable(trim(part)));
    }
  };
  const auto reply = engine.call(
      {.method = "POST",
       .path = fmt::format("/build?forcerm=1&t={}&networkmode={}&labels={}", url_escape(build.name),
                           url_escape(build.network), url_escape(dump(build.labels))),
       .body = finish_tar(std::move(tar)),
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

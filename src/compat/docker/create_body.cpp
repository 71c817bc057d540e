#include "compat/docker/create_body.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "compat/docker/body/fields.hpp"

namespace mayfly::compat::docker {
namespace {

// An empty body reads as null, which is an object with no members.
Expected<Json> parse_body_text(std::string_view text) {
  if (std::ssize(text) > body::max_body_size.count) {
    return fail("invalid_request",
                fmt::format("the body is larger than {}", format_size(body::max_body_size)),
                "Send less. Long code or data can go in a file, or on stdin.");
  }
  if (trim(text).empty()) return Json();

  constexpr std::size_t max_values = 20'000;
  std::optional<std::string> repeated_key;
  auto json = parse_json(text, max_values, &repeated_key);
  if (repeated_key) {
    return fail("forbidden", fmt::format("the field {} is given twice", quote(*repeated_key)),
                "Give each field once.");
  }
  return json;
}

container::Config config_of_policy(const PolicySpec& policy) {
  return {.memory = policy.limits.memory,
          .nano_cpus = policy.limits.nano_cpus,
          .processes = policy.limits.processes,
          .shm = policy.filesystem.shm,
          .network = !policy.network.allow.empty()};
}

// Takes HostConfig out of the body, with those of its fields that are at the top level. Docker
// 20.10 reads them there too.
body::Members take_host_config(body::Members& top_level, body::Findings& findings) {
  static const Json absent;
  body::Members host_config(
      top_level.take("HostConfig").value_or(body::Field(absent, "HostConfig", findings)));
  for (const auto& row : body::host_config_fields()) {
    if (const auto field = top_level.take(row.name)) host_config.adopt(row.name, *field);
  }
  return host_config;
}

}  // namespace

Expected<container::Config> read_create_body(std::string_view body, const PolicySpec& policy) {
  const auto json = parse_body_text(body);
  if (!json) return failure(json);

  body::Findings findings;
  body::Draft draft{.policy = policy, .config = config_of_policy(policy)};
  body::Members top_level(body::Field(*json, "", findings));
  read_members(body::host_config_fields(), take_host_config(top_level, findings), draft);
  read_members(body::container_fields(), std::move(top_level), draft);
  if (findings.error) return Failure(*findings.error);
  if (draft.config.image.empty()) {
    return fail("invalid_request", "Image is missing", "Name the image to run.");
  }
  draft.config.process.warnings = std::move(findings.warnings);
  return std::move(draft.config);
}

Expected<container::ProcessConfig> read_exec_body(std::string_view body, const PolicySpec& policy) {
  const auto json = parse_body_text(body);
  if (!json) return failure(json);

  body::Findings findings;
  body::Draft draft{.policy = policy};
  read_members(body::exec_fields(), body::Members(body::Field(*json, "", findings)), draft);
  if (findings.error) return Failure(*findings.error);
  if (draft.config.process.command.empty()) {
    return fail("invalid_request", "No exec command specified: Cmd is missing",
                "Name the command to run.");
  }
  draft.config.process.warnings = std::move(findings.warnings);
  return std::move(draft.config.process);
}

Expected<ExecStart> read_exec_start_body(std::string_view body) {
  const auto json = parse_body_text(body);
  if (!json) return failure(json);

  body::Findings findings;
  ExecStart start;
  read_members(body::exec_start_fields(), body::Members(body::Field(*json, "", findings)), start);
  if (findings.error) return Failure(*findings.error);
  return start;
}

}  // namespace mayfly::compat::docker

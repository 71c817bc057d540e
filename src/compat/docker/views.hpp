#pragma once

#include <string>

#include "base/json.hpp"
#include "container/container.hpp"
#include "container/events.hpp"
#include "policy/spec.hpp"

/// These functions describe containers, execs, images and events in the Docker Engine API's JSON.
namespace mayfly::compat::docker {

/// The current `docker` command accepts no older version.
constexpr const char* api_version = "1.44";

/// Formats a time as RFC 3339 in UTC, with nine digits after the seconds.
[[nodiscard]] std::string format_time(container::WallTime time);
[[nodiscard]] std::string state_name(container::State state);
/// A container has its image's labels beside its own.
[[nodiscard]] std::map<std::string, std::string> labels_of(const container::Blueprint& blueprint);

[[nodiscard]] Json container_details(const container::Blueprint& blueprint,
                                     const container::ContainerStatus& status,
                                     const PolicySpec& policy);
[[nodiscard]] Json container_summary(const container::Blueprint& blueprint,
                                     const container::ContainerStatus& status);
[[nodiscard]] Json exec_details(const container::ExecStatus& exec, const std::string& container_id);
[[nodiscard]] Json image_details(const ImageInfo& image);
[[nodiscard]] Json image_summary(const ImageInfo& image);
[[nodiscard]] Json event_json(const container::Event& event);

/// The machine's architecture in Go's words, such as "amd64".
[[nodiscard]] std::string architecture();

}  // namespace mayfly::compat::docker

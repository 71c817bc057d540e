#include "backend/docker/images.hpp"

#include <fmt/core.h>

#include "backend/docker/compiled_images.hpp"
#include "backend/images/description.hpp"
#include "backend/images/formats.hpp"
#include "base/text.hpp"
#include "policy/image_names.hpp"

namespace mayfly::docker {
namespace {

// Unpacking a large layer can be silent for a long time.
constexpr Millis max_pull_silence = 2min;
constexpr Millis progress_interval = 1s;

// Without a tag the engine would pull every tag.
std::string with_tag(const std::string& name) {
  const std::string last_part = name.substr(name.rfind('/') + 1);
  const bool has_tag_or_digest = last_part.find_first_of(":@") != std::string::npos;
  return has_tag_or_digest ? name : name + ":latest";
}

bool is_under_docker_hubs_mayfly(const std::string& name) {
  const std::string full = images::full_name(to_lower(name));
  const auto parts = split(full, '/');
  const std::string_view host = parts.front().substr(0, parts.front().find(':'));
  return parts.size() > 2 && parts[1] == "mayfly" &&
         is_one_of(host, "docker.io index.docker.io registry-1.docker.io registry.hub.docker.com");
}

// Returns a text such as "3.5 of 12.0 MiB", or nothing if the event is not about a transfer.
std::string figures_of(const Json& event) {
  const Json& detail = member(event, "progressDetail");
  const Json& current = member(detail, "current");
  const Json& total = member(detail, "total");
  if (!current.is_number()) return {};
  const std::string units = text_of(member(detail, "units"));
  if (!units.empty()) return fmt::format("{} {}", dump(current), units);
  const double done = current.get<double>() / mib;
  if (!total.is_number() || total <= 0) return fmt::format("{:.1f} MiB", done);
  return fmt::format("{:.1f} of {:.1f} MiB", done, total.get<double>() / mib);
}

std::vector<std::string> names_of_image(const Json& image) {
  std::vector<std::string> names;
  for (const Json& tag : member(image, "RepoTags")) {
    // An image without a tag has "<none>:<none>".
    const std::string name = text_of(tag);
    if (is_image_name(name) && !is_compiled_name(name)) names.push_back(short_image_name(name));
  }
  return names;
}

}  // namespace

std::string name_to_pull(const std::vector<std::string>& names) {
  const auto found = std::ranges::find_if_not(names, is_under_docker_hubs_mayfly);
  return found == names.end() ? "" : *found;
}

Expected<std::optional<ImageInfo>> inspect_image(Engine& engine, const std::string& name,
                                                 const std::stop_token& stop) {
  const auto reply = engine.call({.path = "/images/" + name + "/json", .stop = stop});
  if (!reply) return failure(reply);
  if (reply->status == 404) return std::nullopt;
  if (!succeeded(*reply)) return refusal("look up the image " + name, *reply);
  const Json details = parse_reply(reply->body);
  const auto platform = images::check_platform(name, text_of(member(details, "Os")),
                                               text_of(member(details, "Architecture")));
  if (!platform) return failure(platform);
  ImageInfo info =
      images::info_from_config(text_of(member(details, "Id")), member(details, "Config"));
  info.names = names_of_image(details);
  info.created_seconds = images::seconds_of_time(text_of(member(details, "Created")));
  info.size = images::whole_number_of(member(details, "Size"));
  return info;
}

Expected<std::vector<ImageInfo>> list_named_images(Engine& engine, const std::stop_token& stop) {
  const auto summaries = engine.json("list images", {.path = "/images/json", .stop = stop});
  if (!summaries) return failure(summaries);
  std::vector<ImageInfo> listed;
  for (const Json& summary : *summaries) {
    // A summary has its labels under the same key as a config, and nothing else of one.
    ImageInfo info = images::info_from_config(text_of(member(summary, "Id")), summary);
    info.names = names_of_image(summary);
    info.created_seconds = images::whole_number_of(member(summary, "Created"));
    info.size = images::whole_number_of(member(summary, "Size"));
    images::add_to_list(listed, std::move(info));
  }
  return listed;
}

Expected<std::optional<Image>> find_image(Engine& engine, const std::vector<std::string>& names,
                                          const std::stop_token& stop) {
  for (const std::string& name : names) {
    const auto found = inspect_image(engine, name, stop);
    if (!found) return failure(found);
    if (!*found) continue;
    const ImageInfo& info = **found;
    return Image{.name = name, .id = info.id, .volumes = info.volumes, .env = info.env};
  }
  return std::nullopt;
}

Expected<Image> pull_image(Engine& engine, const std::vector<std::string>& names,
                           const std::function<void(std::string_view)>& on_progress,
                           const std::stop_token& stop) {
  const std::string name = name_to_pull(names);
  if (name.empty()) {
    return fail("image_missing",
                fmt::format("the engine has no image {}, and a name under mayfly/ is never pulled",
                            join(names, " or ")),
                how_to_get_image(names));
  }
  std::string problem;
  Deadline next_report = Clock::now();
  const auto on_line = [&](std::string_view line) {
    const Json event = parse_reply(line);
    // A pull can fail inside a 200 reply.
    if (event.contains("error")) problem = text_of(event["error"]);
    if (event.contains("errorDetail")) problem = text_of(member(event["errorDetail"], "message"));
    const std::string status = text_of(member(event, "status"));
    const std::string figures = figures_of(event);
    if (!on_progress || status.empty()) return;
    // Figures come many times a second, and are thinned out. Every other status is reported.
    if (!figures.empty() && Clock::now() < next_report) return;
    next_report = Clock::now() + progress_interval;
    on_progress(printable(trim(
        fmt::format("pulling {}: {} {} {}", name, status, text_of(member(event, "id")), figures))));
  };
  const auto reply = engine.call({.method = "POST",
                                  .path = "/images/create?fromImage=" + url_escape(with_tag(name)),
                                  .timeout = max_pull_silence,
                                  .stop = stop,
                                  .on_line = on_line});
  if (!reply) return failure(reply);
  if (!succeeded(*reply)) problem = message_of(*reply);
  if (problem.empty()) {
    const auto image = find_image(engine, {name}, stop);
    if (!image) return failure(image);
    if (*image) return **image;
    problem = "the pull ended without it";
  }
  return fail("image_missing",
              fmt::format("the engine has no image {}, and pulling {} failed: {}",
                          join(names, " or "), name, printable(problem)),
              how_to_get_image(names));
}

std::string offline_fix(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    for (const std::string recipe :
         {"python", "node", "gcc", "data-analysis", "code-interpreter"}) {
      if (name == "mayfly/" + recipe)
        return fmt::format(" With only Debian's packages in reach, run `scripts/build-image {}`.",
                           recipe);
    }
  }
  return {};
}

std::string how_to_get_image(const std::vector<std::string>& names) {
  const std::string name = name_to_pull(names);
  const std::string advice =
      name.empty()
          ? "Build or load it, or give the policy a name in a registry of your own."
          : fmt::format("Run `docker pull {}`, after `docker login` if it is private.", name);
  return advice + offline_fix(names);
}

Failure not_pulled(const std::vector<std::string>& names) {
  return fail("image_missing",
              fmt::format("the engine has no image {}, and pulls are turned off (--pull never)",
                          join(names, " or ")),
              how_to_get_image(names));
}

Failure not_built(const Language& language) {
  const char* or_pull =
      name_to_pull(language.images).empty() ? "" : ", or `docker pull` it if you have published it";
  return fail("image_missing", "the engine has no image " + join(language.images, " or "),
              fmt::format("Build it with `mayfly image build --policy POLICY`{}.{}", or_pull,
                          offline_fix(language.images)));
}

}  // namespace mayfly::docker

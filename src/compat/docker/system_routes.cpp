#include <sys/utsname.h>

#include <memory>
#include <utility>

#include "base/text.hpp"
#include "compat/docker/call.hpp"
#include "compat/docker/query.hpp"
#include "compat/docker/views.hpp"
#include "policy/image_names.hpp"

namespace mayfly::compat::docker {
namespace {

// Some clients compare this with a release of Docker. That release has our version of the API.
constexpr const char* engine_version = "25.0.0+mayfly";

Expected<http::Response> ping(Call& /*call*/) {
  return http::Response{.content_type = "text/plain; charset=utf-8", .body = "OK"};
}

Expected<http::Response> version(Call& /*call*/) {
  const Json details{{"ApiVersion", api_version},
                     {"MinAPIVersion", "1.24"},
                     {"Os", "linux"},
                     {"Arch", architecture()}};
  const Json engine{{"Name", "Engine"}, {"Version", engine_version}, {"Details", details}};
  Json reply = details;
  reply["Version"] = engine_version;
  reply["Platform"] = {{"Name", "mayfly " MAYFLY_VERSION}};
  reply["Components"] = Json::array({engine});
  return http::json_reply(reply);
}

Expected<http::Response> info(Call& call) {
  const std::vector<container::ContainerPtr> containers = call.engine.list(call.peer.uid);
  const auto running = std::ranges::count_if(containers, [](const auto& container) {
    return container->status().state == container::State::running;
  });
  const auto images = call.engine.images().list(call.caller().stop);
  if (!images) return failure(images);
  const container::Context context = call.engine.context();
  const PolicySpec& policy = context.spec();
  Json runtimes = Json::object();
  for (const std::string& name : policy.runtimes) runtimes[name] = {{"path", name}};
  utsname system{};
  uname(&system);
  // The cores and the memory are what one container can have.
  return http::json_reply({{"ID", "mayfly"},
                           {"Name", "mayfly"},
                           {"ServerVersion", engine_version},
                           {"OperatingSystem", "mayfly " MAYFLY_VERSION},
                           {"OSType", "linux"},
                           {"Architecture", system.machine},
                           {"Containers", containers.size()},
                           {"ContainersRunning", running},
                           {"ContainersPaused", 0},
                           {"ContainersStopped", std::ssize(containers) - running},
                           {"Images", images->size()},
                           {"Driver", "mayfly"},
                           {"LoggingDriver", "json-file"},
                           {"MemoryLimit", true},
                           {"SwapLimit", true},
                           {"CpuCfsQuota", true},
                           {"PidsLimit", true},
                           {"NCPU", (policy.limits.nano_cpus + nano_per_cpu - 1) / nano_per_cpu},
                           {"MemTotal", policy.limits.memory.count},
                           {"Runtimes", runtimes},
                           {"DefaultRuntime", policy.runtimes.front()},
                           {"IndexServerAddress", "https://index.docker.io/v1/"},
                           {"Swarm", {{"LocalNodeState", "inactive"}}},
                           {"Labels", Json::array({"policy=" + policy.name})}});
}

bool is_wanted(const container::Event& event, const Filters& filters) {
  const auto names_container = [&](const std::string& wanted) {
    return event.container_id.starts_with(wanted) || event.attributes.at("name") == wanted;
  };
  const auto names_image = [&](const std::string& wanted) {
    return short_image_name(wanted) == short_image_name(event.attributes.at("image"));
  };
  return filters.passes("type", "container") && filters.passes("event", event.action) &&
         filters.passes("container", names_container) && filters.passes("image", names_image) &&
         filters.passes_labels(event.attributes);
}

Expected<http::Response> events(Call& call) {
  const auto filters = Filters::read(call.exchange.query, "container event image label type");
  if (!filters) return failure(filters);
  const auto since = read_time(call.exchange.query, "since");
  if (!since) return failure(since);
  const auto until = read_time(call.exchange.query, "until");
  if (!until) return failure(until);
  if (auto held = call.hold_stream(); !held) return failure(held);

  container::Events& source = call.engine.events();
  const auto next_line =
      [&source, owner = call.peer.uid, stop = call.exchange.hung_up, wanted = *filters,
       start = since->value_or(container::WallTime()),
       end = until->value_or(container::WallTime::max()),
       seen = *since || *until ? 0 : source.last_number()]() mutable -> std::optional<std::string> {
    while (const auto event = source.next(owner, seen, end, stop)) {
      seen = event->number;
      if (event->time >= start && is_wanted(*event, wanted)) return dump(event_json(*event)) + "\n";
    }
    return std::nullopt;
  };
  return http::Response{.next_piece = next_line};
}

// `docker inspect NAME` asks for each kind of object in turn, and goes on only after a 404.
Expected<http::Response> inspect_other_object(Call& call) {
  return fail("not_found", "No such object: " + printable(call.reference, 255),
              "This socket has no networks, volumes or plugins.");
}

}  // namespace

Routes system_routes() {
  return {{"GET", "/_ping", ping},
          {"HEAD", "/_ping", ping},
          {"GET", "/version", version},
          {"GET", "/info", info},
          {"GET", "/events", events},
          {"GET", "/networks/{}", inspect_other_object},
          {"GET", "/volumes/{}", inspect_other_object},
          {"GET", "/plugins/{}/json", inspect_other_object}};
}

}  // namespace mayfly::compat::docker

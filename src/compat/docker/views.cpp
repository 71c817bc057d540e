#include "compat/docker/views.hpp"

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include "base/architecture.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace mayfly::compat::docker {
namespace {

using container::Blueprint;
using container::ContainerStatus;
using container::State;
using container::WallTime;

constexpr const char* never = "0001-01-01T00:00:00Z";

std::string time_since(WallTime time) {
  const auto seconds = unix_seconds() - unix_seconds(time);
  if (seconds < 1) return "Less than a second";
  if (seconds == 1) return "1 second";
  if (seconds < 120) return fmt::format("{} seconds", seconds);
  return fmt::format("{} minutes", seconds / 60);
}

std::string status_text(const ContainerStatus& status) {
  if (status.state == State::running && status.started) return "Up " + time_since(*status.started);
  if (!status.finished) return "Created";
  return fmt::format("Exited ({}) {} ago", status.exit_code, time_since(*status.finished));
}

Json list_or_null(const std::vector<std::string>& list) {
  return list.empty() ? Json() : Json(list);
}

Json arguments_of(const std::vector<std::string>& command) {
  return std::vector<std::string>(command.begin() + 1, command.end());
}

Json state_json(const ContainerStatus& status) {
  const bool is_running = status.state == State::running;
  return {{"Status", state_name(status.state)},
          {"Running", is_running},
          {"Paused", false},
          {"Restarting", false},
          {"OOMKilled", status.out_of_memory},
          {"Dead", false},
          // No process of the host stands for the container, and nobody may signal one by mistake.
          {"Pid", 0},
          {"ExitCode", status.exit_code},
          {"Error", status.error},
          {"StartedAt", status.started ? format_time(*status.started) : never},
          {"FinishedAt", status.finished ? format_time(*status.finished) : never}};
}

Json mounts_json(const container::Config& config) {
  Json mounts = Json::array();
  for (const container::Bind& bind : config.binds) {
    mounts.push_back({{"Type", "bind"},
                      {"Source", bind.source},
                      {"Destination", bind.target},
                      {"Mode", bind.writable ? "rw" : "ro"},
                      {"RW", bind.writable},
                      {"Propagation", "rprivate"}});
  }
  return mounts;
}

Json config_json(const Blueprint& blueprint, const PolicySpec& policy) {
  const container::Config& config = blueprint.config;
  std::vector<std::string> env = config.process.env;
  for (const std::string& entry : blueprint.image.env) {
    if (!blueprint.main.env.contains(entry.substr(0, entry.find('=')))) env.push_back(entry);
  }
  return {{"Hostname", "sandbox"},
          {"Domainname", ""},
          {"User", fmt::format("{}:{}", policy.user.uid, policy.user.gid)},
          {"AttachStdin", config.process.attach_stdin},
          {"AttachStdout", config.process.attach_stdout},
          {"AttachStderr", config.process.attach_stderr},
          {"Tty", config.process.terminal},
          {"OpenStdin", config.open_stdin},
          {"StdinOnce", config.stdin_once},
          {"Env", env},
          {"Cmd", list_or_null(config.process.command)},
          {"Entrypoint", list_or_null(config.entrypoint.value_or(std::vector<std::string>()))},
          {"Image", config.image},
          {"Volumes", nullptr},
          {"WorkingDir", config.process.directory},
          {"NetworkDisabled", !config.network},
          {"Labels", labels_of(blueprint)}};
}

// This shows what the container really gets, whatever the client has asked for.
Json host_config_json(const Blueprint& blueprint, const PolicySpec& policy) {
  const container::Config& config = blueprint.config;
  Json tmpfs = Json::object();
  for (const ScratchFolder& folder : blueprint.shape.scratch) {
    if (folder.path != shm_folder) tmpfs[folder.path] = fmt::format("size={}", folder.size.count);
  }
  std::vector<std::string> binds;
  for (const container::Bind& bind : config.binds) {
    binds.push_back(fmt::format("{}:{}:{}", bind.source, bind.target, bind.writable ? "rw" : "ro"));
  }
  const Json log{{"Type", config.serves_logs ? "json-file" : "none"}, {"Config", Json::object()}};
  return {{"Binds", list_or_null(binds)},
          {"LogConfig", log},
          {"NetworkMode", "none"},
          {"PortBindings", Json::object()},
          {"RestartPolicy", {{"Name", "no"}, {"MaximumRetryCount", 0}}},
          {"AutoRemove", config.auto_remove},
          {"CapAdd", list_or_null(policy.capabilities)},
          {"CapDrop", Json::array({"ALL"})},
          {"Privileged", false},
          {"ReadonlyRootfs", policy.filesystem.read_only},
          {"SecurityOpt", Json::array({"no-new-privileges"})},
          {"Tmpfs", tmpfs},
          {"ShmSize", config.shm.count},
          {"Memory", config.memory.count},
          {"MemorySwap", config.memory.count},
          {"NanoCpus", config.nano_cpus},
          {"PidsLimit", config.processes}};
}

Json network_settings_json() {
  return {{"IPAddress", ""}, {"Ports", Json::object()}, {"Networks", Json::object()}};
}

}  // namespace

std::string format_time(WallTime time) {
  const std::chrono::nanoseconds fraction = time.time_since_epoch() % std::chrono::seconds(1);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:09}Z", fmt::gmtime(unix_seconds(time)),
                     fraction.count());
}

std::string state_name(State state) {
  switch (state) {
    case State::created:
      return "created";
    case State::running:
      return "running";
    case State::exited:
      return "exited";
    case State::removed:
      return "removing";
  }
  return {};
}

std::map<std::string, std::string> labels_of(const Blueprint& blueprint) {
  std::map<std::string, std::string> labels = blueprint.config.labels;
  labels.insert(blueprint.image.labels.begin(), blueprint.image.labels.end());
  return labels;
}

std::string architecture() {
  utsname system{};
  uname(&system);
  return std::string(go_architecture(system.machine));
}

Json container_details(const Blueprint& blueprint, const ContainerStatus& status,
                       const PolicySpec& policy) {
  Json host_config = host_config_json(blueprint, policy);
  host_config["Runtime"] = status.runtime.empty() ? policy.runtimes.front() : status.runtime;
  return {{"Id", blueprint.id},
          {"Created", format_time(blueprint.created)},
          {"Path", blueprint.main.command.front()},
          {"Args", arguments_of(blueprint.main.command)},
          {"State", state_json(status)},
          {"Image", blueprint.image.id},
          {"Name", "/" + blueprint.name},
          {"RestartCount", 0},
          {"Driver", "mayfly"},
          {"Platform", "linux"},
          {"ExecIDs", nullptr},
          {"HostConfig", std::move(host_config)},
          {"Mounts", mounts_json(blueprint.config)},
          {"Config", config_json(blueprint, policy)},
          {"NetworkSettings", network_settings_json()}};
}

Json container_summary(const Blueprint& blueprint, const ContainerStatus& status) {
  return {{"Id", blueprint.id},
          {"Names", Json::array({"/" + blueprint.name})},
          {"Image", blueprint.config.image},
          {"ImageID", blueprint.image.id},
          {"Command", join(blueprint.main.command, " ")},
          {"Created", unix_seconds(blueprint.created)},
          {"Ports", Json::array()},
          {"Labels", labels_of(blueprint)},
          {"State", state_name(status.state)},
          {"Status", status_text(status)},
          {"HostConfig", {{"NetworkMode", "none"}}},
          {"NetworkSettings", {{"Networks", Json::object()}}},
          {"Mounts", mounts_json(blueprint.config)}};
}

Json exec_details(const container::ExecStatus& exec, const std::string& container_id) {
  const container::ProcessConfig& config = exec.config;
  const Json process{{"tty", config.terminal},
                     {"entrypoint", config.command.front()},
                     {"arguments", arguments_of(config.command)},
                     {"privileged", false}};
  return {{"ID", exec.id},
          {"Running", exec.is_running},
          {"ExitCode", exec.exit_code ? Json(*exec.exit_code) : Json()},
          {"ProcessConfig", process},
          {"OpenStdin", config.attach_stdin},
          {"OpenStdout", config.attach_stdout},
          {"OpenStderr", config.attach_stderr},
          {"CanRemove", false},
          {"ContainerID", container_id},
          {"DetachKeys", ""},
          {"Pid", 0}};
}

Json image_summary(const ImageInfo& image) {
  Json tags = Json::array();
  Json digests = Json::array();
  for (const std::string& name : image.names) {
    Json& list = contains(name, "@") ? digests : tags;
    list.push_back(name);
  }
  return {{"Id", image.id},
          {"ParentId", ""},
          {"RepoTags", tags},
          {"RepoDigests", digests},
          {"Created", image.created_seconds},
          {"Size", image.size},
          {"SharedSize", -1},
          {"VirtualSize", image.size},
          {"Labels", image.labels},
          {"Containers", -1}};
}

Json image_details(const ImageInfo& image) {
  const Json summary = image_summary(image);
  Json volumes;
  for (const std::string& path : image.volumes) volumes[path] = Json::object();
  const Json config{{"Env", image.env},
                    {"Cmd", list_or_null(image.command)},
                    {"Entrypoint", list_or_null(image.entrypoint)},
                    {"WorkingDir", image.directory},
                    {"Volumes", volumes},
                    {"Labels", image.labels}};
  return {{"Id", image.id},
          {"RepoTags", summary["RepoTags"]},
          {"RepoDigests", summary["RepoDigests"]},
          {"Created", format_time(WallTime(std::chrono::seconds(image.created_seconds)))},
          {"Config", config},
          {"Architecture", architecture()},
          {"Os", "linux"},
          {"Size", image.size},
          {"VirtualSize", image.size}};
}

Json event_json(const container::Event& event) {
  return {{"status", event.action},
          {"id", event.container_id},
          {"from", event.attributes.at("image")},
          {"Type", "container"},
          {"Action", event.action},
          {"Actor", {{"ID", event.container_id}, {"Attributes", event.attributes}}},
          {"scope", "local"},
          {"time", unix_seconds(event.time)},
          {"timeNano", std::chrono::nanoseconds(event.time.time_since_epoch()).count()}};
}

}  // namespace mayfly::compat::docker

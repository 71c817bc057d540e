#include "lint/compose_service.hpp"

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/classify.hpp"
#include "lint/container_settings.hpp"

namespace mayfly::linter {
namespace {

// If a variable names a volume's source, the target can still show that it is an engine's socket.
std::optional<Mount> socket_behind_variable(const Value& volume) {
  const std::string short_form =
      volume.is_map() ? volume["source"].text() + ":" + volume["target"].text() : volume.text();
  const auto parts = split(short_form, ':');
  if (parts.size() < 2) return std::nullopt;
  const std::string_view source = parts[0];
  const std::string_view target = parts[1];
  if (!source.ends_with(unknown_text) || !target.ends_with(".sock")) return std::nullopt;
  Mount mount{.source = std::string(target)};
  if (classify_mount(mount) != MountKind::socket) return std::nullopt;
  return mount;
}

// Reads a volume in Compose's long form, which is a map.
void read_long_volume(const Value& volume, Container& container) {
  const std::string type = volume["type"].text();
  if (type == "tmpfs") {
    add_tmpfs_with_size(volume["target"].text(), volume["tmpfs"]["size"], volume.place(),
                        container);
    return;
  }
  const Value source = volume["source"];
  const Mount mount{source.text(), volume["read_only"].is_true()};
  const bool is_on_host = type == "bind" || type == "npipe" || mount.source.starts_with('/');
  auto& mounts = is_on_host ? container.host_mounts : container.volumes;
  mounts.push_back({mount, source ? source.place() : volume.place()});
}

// A named volume is really a bind mount if the local driver's options say so. This moves the
// container's last volume to its host mounts in that case.
void resolve_last_volume(const Value& declared_volumes, Container& container) {
  const Mount volume = container.volumes.back().value;
  const Value options = declared_volumes[volume.source]["driver_opts"];
  const Value device = options["device"];
  if (!device || !contains(options["o"].text(), "bind")) return;
  container.volumes.pop_back();
  container.host_mounts.push_back({Mount{device.text(), volume.read_only}, device.place()});
}

void read_volume(const Value& volume, const Value& declared_volumes, Container& container) {
  if (const auto socket = socket_behind_variable(volume)) {
    container.host_mounts.push_back({*socket, volume.place()});
    return;
  }
  const std::size_t volumes_before = container.volumes.size();
  if (volume.is_map()) {
    read_long_volume(volume, container);
  } else {
    add_bind(volume, container);
  }
  if (container.volumes.size() > volumes_before) resolve_last_volume(declared_volumes, container);
}

void read_mounts(const Value& service, const Value& root, Container& container) {
  const Value use_api_socket = service["use_api_socket"];
  if (use_api_socket.is_true()) {
    container.host_mounts.push_back({Mount{"/var/run/docker.sock"}, use_api_socket.place()});
  }
  for (const Value& volume : service["volumes"].items()) {
    read_volume(volume, root["volumes"], container);
  }
  for (const Value& tmpfs : service["tmpfs"].items()) {
    const std::string text = tmpfs.text();
    const auto parts = split(text, ':');
    const std::string_view options = parts.size() > 1 ? parts[1] : "";
    add_tmpfs(std::string(parts[0]), options, tmpfs.place(), container);
  }
}

void read_limits(const Value& service, Container& container) {
  const Value deploy_limits = service["deploy"]["resources"]["limits"];
  service["mem_limit"].read_size(container.memory);
  deploy_limits["memory"].read_size(container.memory);
  service["cpus"].read_number(container.nano_cpus, nano_per_cpu);
  deploy_limits["cpus"].read_number(container.nano_cpus, nano_per_cpu);
  service["pids_limit"].read_number(container.processes);
  deploy_limits["pids"].read_number(container.processes);
  service["memswap_limit"].read_size(container.memory_and_swap);
  service["shm_size"].read_size(container.shm);
  read_cpu_quota(service["cpu_quota"], service["cpu_period"], container);
  const Value nproc = service["ulimits"]["nproc"];
  apply_nproc(nproc.is_map() ? nproc["hard"] : nproc, container);
}

void read_privileges(const Value& service, Container& container) {
  service["privileged"].read(container.privileged);
  for (const char* hooks : {"post_start", "pre_stop"}) {
    for (const Value& hook : service[hooks].items()) {
      const Value privileged = hook["privileged"];
      if (privileged.is_true()) container.privileged = {true, privileged.place()};
    }
  }
  for (const Value& option : service["security_opt"].items()) {
    add_security_option(option, container);
  }
  add_capabilities(service["cap_add"], service["cap_drop"], container);
}

// A service's own mode for a namespace replaces the one that it has inherited.
void override_namespace(const Value& mode, const char* name, Container& container) {
  if (!mode) return;
  std::erase_if(container.host_namespaces,
                [&](const Located<std::string>& inherited) { return inherited.value == name; });
  add_namespace(mode, name, container);
}

// Whether a network that the file declares is the engine's own network "host".
bool is_host_network(const std::string& key, const Value& declaration) {
  const Value external = declaration["external"];
  const Value name = external.is_map() ? external["name"] : declaration["name"];
  if (name) return name.text() == "host";
  return external && key == "host";
}

void read_namespaces(const Value& service, const Value& root, Container& container) {
  override_namespace(service["network_mode"], "network", container);
  override_namespace(service["pid"], "process", container);
  override_namespace(service["ipc"], "IPC", container);
  override_namespace(service["uts"], "UTS", container);
  override_namespace(service["userns_mode"], "user", container);
  override_namespace(service["cgroup"], "cgroup", container);
  const Value networks = service["networks"];
  for (const std::string& key : networks.names()) {
    if (is_host_network(key, root["networks"][key])) {
      container.host_namespaces.push_back({"network", networks.place()});
    }
  }
}

void read_environment(const Value& environment, Container& container) {
  for (const Value& entry : environment.items()) {
    if (environment.is_map()) {
      container.env.push_back({Variable{entry.key(), entry.text()}, entry.place()});
    } else {
      add_variable(entry, container);
    }
  }
}

void read_devices(const Value& service, Container& container) {
  for (const Value& device : service["devices"].items()) {
    const std::string mapping = device.is_map() ? device["source"].text() : device.text();
    const std::string host_path = mapping.substr(0, mapping.find(':'));
    container.devices.push_back({host_path, device.place()});
  }
  for (const Value& rule : service["device_cgroup_rules"].items()) {
    container.devices.push_back(rule.located_text());
  }
  const Value gpus = service["gpus"];
  if (gpus) container.devices.push_back({"GPU", gpus.place()});
  const Value reserved = service["deploy"]["resources"]["reservations"]["devices"];
  if (reserved) container.devices.push_back({"GPU", reserved.place()});
}

}  // namespace

void read_compose_service(const Value& service, const Value& root, Container& container) {
  service["runtime"].read(container.runtimes.front());
  service["read_only"].read(container.read_only);
  service["user"].read(container.user);
  service["network_mode"].read(container.network);
  if (const Value image = service["image"]) container.images = {image.located_text()};
  // With `build`, nothing is pulled: `image` is only the tag that the result gets.
  if (service["build"]) container.images.clear();
  read_privileges(service, container);
  read_namespaces(service, root, container);
  read_environment(service["environment"], container);
  read_devices(service, container);
  read_mounts(service, root, container);
  read_limits(service, container);
}

}  // namespace mayfly::linter

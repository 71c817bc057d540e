#include <set>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/container_settings.hpp"
#include "lint/value.hpp"

namespace mayfly::linter {
namespace {

// Reads an entry of HostConfig.Mounts.
void read_mount(const Value& mount, Container& container) {
  const std::string type = mount["Type"].text();
  const std::string target = mount["Target"].text();
  const Value source = mount["Source"];
  const Place place = source ? source.place() : mount.place();
  const bool read_only = mount["ReadOnly"].is_true();
  if (type == "tmpfs") {
    // Nothing can fill a read-only one.
    if (read_only) return;
    container.tmpfs.push_back({{target, mount["TmpfsOptions"]["SizeBytes"].size().value}, place});
    return;
  }
  const Value options = mount["VolumeOptions"]["DriverConfig"]["Options"];
  const Value device = options["device"];
  const auto paths = host_paths_of({options["type"].text(), device.text(), options["o"].text()});
  for (const std::string& path : paths) {
    container.host_mounts.push_back(
        {{path, read_only, target}, (device ? device : options).place()});
  }
  if (!paths.empty()) return;
  auto& mounts = type == "bind" || type == "npipe" ? container.host_mounts : container.volumes;
  mounts.push_back({{source.text(), read_only, target}, place});
}

void read_host_config_mounts(const Value& host_config, Container& container) {
  for (const Value& bind : host_config["Binds"].items()) add_bind(bind.located_text(), container);
  for (const Value& options : host_config["Tmpfs"].items()) {
    add_tmpfs(std::string(options.key()), options.text(), options.place(), container);
  }
  for (const Value& mount : host_config["Mounts"].items()) read_mount(mount, container);
}

// `docker inspect` lists what is really mounted, including what came with --volumes-from.
void read_inspected_mounts(const Value& mounts, Container& container) {
  const std::set<std::string> known_targets = mount_targets(container);
  for (const Value& mount : mounts.items()) {
    const std::string type = mount["Type"].text();
    const std::string target = mount["Destination"].text();
    const bool is_on_host = type == "bind" || type == "npipe";
    const Value source = mount[is_on_host ? "Source" : "Name"];
    if (!source || known_targets.contains(target)) continue;
    auto& list = is_on_host ? container.host_mounts : container.volumes;
    list.push_back({{source.text(), !mount["RW"].is_true(), target}, source.place()});
  }
}

void read_published_ports(const Value& config, const Value& host_config, Container& container) {
  const Value bindings = host_config["PortBindings"];
  std::set<std::string_view> bound_ports;
  for (const Value& port : bindings.items()) {
    for (const Value& binding : port.items()) {
      add_port(binding["HostIp"].text(), port.key(), binding.place(), container);
      bound_ports.insert(port.key());
    }
  }
  const Value publishes_all = host_config["PublishAllPorts"];
  if (!publishes_all.is_true()) return;
  const std::vector<Text> exposed = config["ExposedPorts"].keys();
  for (const auto& [port, place] : exposed) {
    if (!bound_ports.contains(port)) add_port("", port, place, container);
  }
  // The image can expose ports too.
  if (exposed.empty()) add_port("", unknown_text, publishes_all.place(), container);
}

void read_host_config_limits(const Value& host_config, Container& container) {
  host_config["Memory"].read_size(container.memory);
  host_config["MemorySwap"].read_size(container.memory_and_swap);
  host_config["ShmSize"].read_size(container.shm);
  host_config["PidsLimit"].read_number(container.processes);
  host_config["NanoCpus"].read_number(container.nano_cpus);
  set_cpu_quota(host_config["CpuQuota"].number(), host_config["CpuPeriod"].number().value,
                container);
  for (const Value& ulimit : host_config["Ulimits"].items()) {
    if (ulimit["Name"].text() == "nproc") apply_nproc(ulimit["Hard"].number(), container);
  }
}

void read_host_config_namespaces(const Value& host_config, bool is_inspected,
                                 Container& container) {
  add_namespace(host_config["NetworkMode"].located_text(), "network", container);
  add_namespace(host_config["PidMode"].located_text(), "process", container);
  add_namespace(host_config["IpcMode"].located_text(), "IPC", container);
  add_namespace(host_config["UTSMode"].located_text(), "UTS", container);
  add_namespace(host_config["UsernsMode"].located_text(), "user", container);
  // On cgroup v1 the engine reports "host" here for every container.
  if (!is_inspected) add_namespace(host_config["CgroupnsMode"].located_text(), "cgroup", container);
}

void read_host_config_privileges(const Value& host_config, Container& container) {
  host_config["Privileged"].read(container.privileged);
  for (const Value& option : host_config["SecurityOpt"].items()) {
    add_security_option(option.located_text(), container);
  }
  // `--security-opt systempaths=unconfined` shows only as an empty list of masked paths.
  const Value masked_paths = host_config["MaskedPaths"];
  if (masked_paths.is_list() && masked_paths.items().empty()) {
    container.unconfined.push_back({"systempaths", masked_paths.place()});
  }
  add_capabilities(host_config["CapAdd"], host_config["CapDrop"], container);
}

void read_host_config_devices(const Value& host_config, Container& container) {
  for (const Value& device : host_config["Devices"].items()) {
    container.devices.push_back({device["PathOnHost"].text(), device.place()});
  }
  for (const Value& rule : host_config["DeviceCgroupRules"].items()) {
    container.devices.push_back(rule.located_text());
  }
  for (const Value& request : host_config["DeviceRequests"].items()) {
    container.devices.push_back({"GPU", request.place()});
  }
}

std::string subject_for(std::string_view name) {
  if (name.empty()) return "the container";
  if (name.starts_with('/')) name.remove_prefix(1);
  return "container " + quote(name);
}

Container read_container(const Value& root) {
  // `docker inspect` puts under "Config" what a create body has at its top level.
  const bool is_inspected = static_cast<bool>(root["Config"]);
  const Value config = is_inspected ? root["Config"] : root;
  const Value host_config = root["HostConfig"];
  const Place start = host_config ? host_config.place() : root.place();

  Container container(start);
  container.subject = subject_for(root["Name"].text());
  container.runtimes.push_back({"", start});
  host_config["Runtime"].read(container.runtimes.front());
  host_config["ReadonlyRootfs"].read(container.read_only);
  host_config["NetworkMode"].read(container.network);
  if (config["NetworkDisabled"].is_true()) container.network.value = "none";
  config["User"].read(container.user);
  if (const Value image = config["Image"]) container.images.push_back(image.located_text());
  for (const Value& entry : config["Env"].items()) add_variable(entry.located_text(), container);
  read_host_config_namespaces(host_config, is_inspected, container);
  read_host_config_privileges(host_config, container);
  read_host_config_devices(host_config, container);
  read_host_config_mounts(host_config, container);
  if (const Value mounts = root["Mounts"]; is_inspected && mounts) {
    read_inspected_mounts(mounts, container);
  } else {
    for (const Value& source : host_config["VolumesFrom"].items()) {
      add_unknown("VolumesFrom", source.place(), container);
    }
  }
  read_published_ports(config, host_config, container);
  read_host_config_limits(host_config, container);
  return container;
}

}  // namespace

Model from_docker(const std::vector<yaml::NodePtr>& documents, const std::string& file) {
  Model model;
  const TreeFile source{file};
  for (const yaml::NodePtr& document : documents) {
    const Tree tree = to_tree(*document, source);
    const Value top(tree, model, Value::Keys::any_case);
    for (const Value& container : top.is_list() ? top.items() : std::vector{top}) {
      model.containers.push_back(read_container(container));
    }
  }
  return model;
}

}  // namespace mayfly::linter

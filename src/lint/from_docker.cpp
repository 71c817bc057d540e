#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/container_settings.hpp"

namespace mayfly::linter {
namespace {

void read_mount(const Value& mount, Container& container) {
  const std::string type = mount["Type"].text();
  // A volume of the local driver is really a bind mount if its device is a path.
  const Value device = mount["VolumeOptions"]["DriverConfig"]["Options"]["device"];
  const bool binds_device = device.text().starts_with('/');
  const Value source = binds_device ? device : mount["Source"];
  const Place place = source ? source.place() : mount.place();
  if (type == "tmpfs") {
    const Value size = mount["TmpfsOptions"]["SizeBytes"];
    add_tmpfs_with_size(mount["Target"].text(), size, place, container);
    return;
  }
  const bool is_on_host = type == "bind" || type == "npipe" || binds_device;
  auto& mounts = is_on_host ? container.host_mounts : container.volumes;
  mounts.push_back({Mount{source.text(), mount["ReadOnly"].is_true()}, place});
}

void read_host_config_mounts(const Value& host_config, Container& container) {
  for (const Value& bind : host_config["Binds"].items()) add_bind(bind, container);
  for (const Value& options : host_config["Tmpfs"].items()) {
    add_tmpfs(options.key(), options.text(), options.place(), container);
  }
  for (const Value& mount : host_config["Mounts"].items()) read_mount(mount, container);
}

void read_host_config_limits(const Value& host_config, Container& container) {
  host_config["Memory"].read_size(container.memory);
  host_config["MemorySwap"].read_size(container.memory_and_swap);
  host_config["ShmSize"].read_size(container.shm);
  host_config["PidsLimit"].read_number(container.processes);
  host_config["NanoCpus"].read_number(container.nano_cpus);
  read_cpu_quota(host_config["CpuQuota"], host_config["CpuPeriod"], container);
  for (const Value& ulimit : host_config["Ulimits"].items()) {
    if (ulimit["Name"].text() == "nproc") apply_nproc(ulimit["Hard"], container);
  }
}

void read_host_config_namespaces(const Value& host_config, bool is_inspected,
                                 Container& container) {
  add_namespace(host_config["NetworkMode"], "network", container);
  add_namespace(host_config["PidMode"], "process", container);
  add_namespace(host_config["IpcMode"], "IPC", container);
  add_namespace(host_config["UTSMode"], "UTS", container);
  add_namespace(host_config["UsernsMode"], "user", container);
  // On cgroup v1 the engine reports "host" here for every container.
  if (!is_inspected) add_namespace(host_config["CgroupnsMode"], "cgroup", container);
}

void read_host_config_privileges(const Value& host_config, Container& container) {
  host_config["Privileged"].read(container.privileged);
  for (const Value& option : host_config["SecurityOpt"].items()) {
    add_security_option(option, container);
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
  for (const Value& entry : config["Env"].items()) add_variable(entry, container);
  read_host_config_namespaces(host_config, is_inspected, container);
  read_host_config_privileges(host_config, container);
  read_host_config_devices(host_config, container);
  read_host_config_mounts(host_config, container);
  read_host_config_limits(host_config, container);
  return container;
}

}  // namespace

Model from_docker(const yaml::Node& root, const std::string& file) {
  Model model;
  const Value::File source{file, Value::Dialect::docker, model};
  const Value top(source, &root, "the file");
  const std::vector<Value> containers = top.is_list() ? top.items() : std::vector{top};
  for (const Value& container : containers) model.containers.push_back(read_container(container));
  return model;
}

}  // namespace mayfly::linter

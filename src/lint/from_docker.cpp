#include "base/text.hpp"
#include "lint/value.hpp"

namespace mayfly::linter {
namespace {

void read_mounts(const Value& host, Container& container) {
  for (const Value& bind : host["Binds"].items()) add_bind(bind, container);
  for (const Value& options : host["Tmpfs"].items())
    add_tmpfs(options.key(), options.text(), options.place(), container);
  for (const Value& mount : host["Mounts"].items()) {
    const std::string type = mount["Type"].text();
    // A volume of the local driver can be a bind mount in disguise.
    const Value device = mount["VolumeOptions"]["DriverConfig"]["Options"]["device"];
    const bool disguised = device.text().starts_with('/');
    const Value source = disguised ? device : mount["Source"];
    const Place place = source ? source.place() : mount.place();
    if (type == "tmpfs") {
      const Value size = mount["TmpfsOptions"]["SizeBytes"];
      add_tmpfs(mount["Target"].text(), size ? "size=" + size.text() : "", place, container);
    } else {
      (type == "bind" || type == "npipe" || disguised ? container.host_mounts : container.volumes)
          .push_back({{source.text(), mount["ReadOnly"].is_true()}, place});
    }
  }
}

void read_limits(const Value& host, Container& container) {
  host["Memory"].read(container.memory);
  host["MemorySwap"].read(container.memory_and_swap);
  host["ShmSize"].read(container.shm);
  host["PidsLimit"].read(container.processes, 1);
  host["NanoCpus"].read(container.nano_cpus, 1);
  read_cpu_quota(host["CpuQuota"], host["CpuPeriod"], container);
  for (const Value& ulimit : host["Ulimits"].items()) {
    if (ulimit["Name"].text() == "nproc") apply_nproc(ulimit["Hard"], container);
  }
}

Container read_container(const Value& root) {
  const Value config = root["Config"] ? root["Config"] : root;
  const Value host = root["HostConfig"];
  Container container(host ? host.place() : root.place());
  const std::string name = root["Name"].text();
  container.subject = name.empty()
                          ? "the container"
                          : "container " + quote(name.substr(name.starts_with('/') ? 1 : 0));
  container.runtimes.push_back(container.user);
  host["Runtime"].read(container.runtimes.front());
  host["Privileged"].read(container.privileged);
  host["ReadonlyRootfs"].read(container.read_only);
  host["NetworkMode"].read(container.network);
  if (config["NetworkDisabled"].is_true()) container.network.value = "none";
  config["User"].read(container.user);
  if (config["Image"]) container.images.push_back(config["Image"].placed());
  for (const Value& entry : config["Env"].items()) add_variable(entry, container);
  for (const auto& [key, space] : {std::pair{"NetworkMode", "network"},
                                   {"PidMode", "process"},
                                   {"IpcMode", "IPC"},
                                   {"UTSMode", "UTS"},
                                   {"UsernsMode", "user"}}) {
    add_namespace(host[key], space, container);
  }
  // On cgroup v1 the engine writes "host" here for every container.
  if (!root["Config"]) add_namespace(host["CgroupnsMode"], "cgroup", container);
  for (const Value& option : host["SecurityOpt"].items()) add_security_option(option, container);
  if (host["MaskedPaths"].is_list() && host["MaskedPaths"].items().empty())
    container.unconfined.push_back({"systempaths", host["MaskedPaths"].place()});
  add_capabilities(host["CapAdd"], host["CapDrop"], container);
  for (const Value& device : host["Devices"].items())
    container.devices.push_back({device["PathOnHost"].text(), device.place()});
  for (const Value& rule : host["DeviceCgroupRules"].items())
    container.devices.push_back(rule.placed());
  for (const Value& request : host["DeviceRequests"].items())
    container.devices.push_back({"GPU", request.place()});
  read_mounts(host, container);
  read_limits(host, container);
  return container;
}

}  // namespace

Model from_docker(const yaml::Node& root, const std::string& file) {
  Model model;
  const Value::File source{file, false, model};
  const Value top(source, &root, "the file");
  for (const Value& container : top.is_list() ? top.items() : std::vector{top})
    model.containers.push_back(read_container(container));
  return model;
}

}  // namespace mayfly::linter

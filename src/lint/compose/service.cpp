#include "lint/compose/service.hpp"

#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/classify.hpp"
#include "lint/compose/sharing.hpp"
#include "lint/container_settings.hpp"

namespace mayfly::linter {
namespace {

using StepKind = StepRight::Kind;

// Of a value such as "USER:GROUP", only the part before the colon counts.
bool starts_unknown(const Value& value) {
  const std::string text = value.text();
  return contains(split(text, ':').front(), unknown_text);
}

void report_if_unknown(const Value& value, Container& container) {
  if (starts_unknown(value)) add_unknown(value.key(), value.place(), container);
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
  set_cpu_quota(service["cpu_quota"].number(), service["cpu_period"].number().value, container);
  const Value nproc = service["ulimits"]["nproc"];
  apply_nproc((nproc.is_map() ? nproc["hard"] : nproc).number(), container);
}

void read_privileges(const Value& service, Container& container) {
  const Value privileged = service["privileged"];
  privileged.read(container.privileged);
  if (privileged.is_unknown()) add_unknown("privileged", privileged.place(), container);
  for (const Value& option : service["security_opt"].items()) {
    add_security_option(option.located_text(), container);
  }
  add_capabilities(service["cap_add"], service["cap_drop"], container);
}

void read_step_privileged(const Value& step, const std::string& name, Container& container) {
  const Value privileged = step["privileged"];
  if (privileged.is_unknown()) add_unknown("privileged", privileged.place(), container);
  if (!privileged.is_true()) return;
  container.step_rights.push_back({{name, StepKind::privileged}, privileged.place()});
}

void read_hooks(const Value& service, Container& container) {
  for (const char* key : {"pre_start", "post_start", "pre_stop"}) {
    for (const Value& hook : service[key].items()) {
      const std::string name = std::string(key) + " hook";
      read_step_privileged(hook, name, container);
      const Value user = hook["user"];
      report_if_unknown(user, container);
      if (is_root(user.text()))
        container.step_rights.push_back({{name, StepKind::root}, user.place()});
    }
  }
}

void read_build(const Value& build, Container& container) {
  const auto add_right = [&](StepKind kind, const Value& value) {
    container.step_rights.push_back({{"build", kind}, value.place()});
  };
  read_step_privileged(build, "build", container);
  report_if_unknown(build["network"], container);
  if (build["network"].text() == "host") add_right(StepKind::host_network, build["network"]);
  for (const Value& entitlement : build["entitlements"].items()) {
    if (starts_unknown(entitlement)) add_unknown("entitlements", entitlement.place(), container);
    if (entitlement.text() == "security.insecure") add_right(StepKind::privileged, entitlement);
    if (entitlement.text() == "network.host") add_right(StepKind::host_network, entitlement);
  }
}

// Whether a network that the project declares is the engine's own network "host".
bool is_host_network(const std::string& key, const Value& declaration) {
  const Value external = declaration["external"];
  const Value name = external.is_map() ? external["name"] : declaration["name"];
  if (name) return name.text() == "host";
  return key == "host" && (external.is_map() || external.is_true());
}

void read_namespaces(const Value& service, const ServiceContext& context, Container& container) {
  for (const auto& [key, name] : namespace_settings) {
    add_namespace(service[key].located_text(), name, container);
  }
  std::vector<Text> networks = service["networks"].keys();
  if (networks.empty() && !service["network_mode"])
    networks.push_back({"default", container.place});
  for (const auto& [key, place] : networks) {
    const Value* const declaration = context.networks.find(key);
    if (declaration == nullptr || !is_host_network(key, *declaration)) continue;
    container.host_namespaces.push_back({"network", place});
  }
}

void read_ports(const Value& service, Container& container) {
  for (const Value& port : service["ports"].items()) {
    if (port.is_map()) {
      add_port(port["host_ip"].text(), port["target"].text(), port.place(), container);
    } else {
      add_port(port.located_text(), container);
    }
  }
}

void read_devices(const Value& service, Container& container) {
  for (const Value& device : service["devices"].items()) {
    const Value source = device.is_map() ? device["source"] : device;
    if (!source) continue;
    add_device(source.located_text(), container);
  }
  for (const Value& rule : service["device_cgroup_rules"].items()) {
    container.devices.push_back(rule.located_text());
  }
  const Value reserved = service["deploy"]["resources"]["reservations"]["devices"];
  for (const Value& gpus : {service["gpus"], reserved}) {
    if (!gpus.items().empty()) container.devices.push_back({"GPU", gpus.place()});
  }
}

}  // namespace

Declarations::Declarations(const Value& section) {
  if (!section.is_map()) return;
  for (const Value& declaration : section.items()) values_.emplace(declaration.key(), declaration);
}

const Value* Declarations::find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

void read_service(const Value& service, const ServiceContext& context, Container& container) {
  if (const Value provider = service["provider"]) {
    const Value program = provider["type"];
    container.host_programs.push_back({program.text(), (program ? program : provider).place()});
  }
  service["runtime"].read(container.runtimes.front());
  report_if_unknown(service["runtime"], container);
  service["read_only"].read(container.read_only);
  service["user"].read(container.user);
  report_if_unknown(service["user"], container);
  service["network_mode"].read(container.network);
  // With `build`, nothing is pulled: `image` is only the tag that the result gets.
  const Value image = service["image"];
  if (image && !service["build"]) container.images.push_back(image.located_text());
  read_privileges(service, container);
  read_hooks(service, container);
  read_build(service["build"], container);
  read_namespaces(service, context, container);
  read_ports(service, container);
  read_devices(service, container);
  read_service_environment(service, context, container);
  read_service_mounts(service, context, container);
  read_limits(service, container);
}

}  // namespace mayfly::linter

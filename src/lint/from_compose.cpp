#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "lint/judge.hpp"
#include "lint/value.hpp"

namespace mayfly::linter {
namespace {

void read_volume(const Value& volume, const Value& declared, Container& container) {
  const std::size_t named_before = container.volumes.size();
  // Where a variable names the source, the target still tells what it is.
  const std::string spelled =
      volume.is_map() ? volume["source"].text() + ":" + volume["target"].text() : volume.text();
  if (const auto parts = split(spelled, ':');
      parts.size() > 1 && parts[0].ends_with(unknown) && parts[1].ends_with(".sock") &&
      judge_mount({std::string(parts[1])}) == MountKind::socket) {
    return container.host_mounts.push_back({{std::string(parts[1])}, volume.place()});
  }
  if (!volume.is_map()) {
    add_bind(volume, container);
  } else if (const std::string type = volume["type"].text(); type == "tmpfs") {
    add_tmpfs(volume["target"].text(),
              volume["tmpfs"]["size"] ? "size=" + volume["tmpfs"]["size"].text() : "",
              volume.place(), container);
  } else {
    const Value source = volume["source"];
    (type == "bind" || type == "npipe" || source.text().starts_with('/') ? container.host_mounts
                                                                         : container.volumes)
        .push_back({{source.text(), volume["read_only"].is_true()},
                    source ? source.place() : volume.place()});
  }
  if (container.volumes.size() == named_before) return;
  // A volume of the local driver can be a bind mount in disguise.
  const Mount named = container.volumes.back().value;
  const Value options = declared[named.source]["driver_opts"];
  if (options["device"] && contains(options["o"].text(), "bind")) {
    container.host_mounts.push_back(
        {{options["device"].text(), named.read_only}, options["device"].place()});
    container.volumes.pop_back();
  }
}

void read_limits(const Value& service, Container& container) {
  const Value limits = service["deploy"]["resources"]["limits"];
  for (const Value& memory : {service["mem_limit"], limits["memory"]})
    memory.read(container.memory);
  for (const Value& cpus : {service["cpus"], limits["cpus"]})
    cpus.read(container.nano_cpus, nano_per_cpu);
  for (const Value& pids : {service["pids_limit"], limits["pids"]})
    pids.read(container.processes, 1);
  service["memswap_limit"].read(container.memory_and_swap);
  service["shm_size"].read(container.shm);
  read_cpu_quota(service["cpu_quota"], service["cpu_period"], container);
  const Value nproc = service["ulimits"]["nproc"];
  apply_nproc(nproc.is_map() ? nproc["hard"] : nproc, container);
}

// Lays a service's keys over what the container has from those that it extends.
void read_service(const Value& service, const Value& root, Container& container) {
  service["runtime"].read(container.runtimes.front());
  service["privileged"].read(container.privileged);
  for (const char* hooks : {"post_start", "pre_stop"}) {
    for (const Value& hook : service[hooks].items()) {
      if (hook["privileged"].is_true()) hook["privileged"].read(container.privileged);
    }
  }
  service["read_only"].read(container.read_only);
  service["user"].read(container.user);
  service["network_mode"].read(container.network);
  // With `build`, the name is only what the result is tagged as.
  if (service["image"]) container.images = {service["image"].placed()};
  if (service["build"]) container.images.clear();
  for (const auto& [key, space] : {std::pair{"network_mode", "network"},
                                   {"pid", "process"},
                                   {"ipc", "IPC"},
                                   {"uts", "UTS"},
                                   {"userns_mode", "user"},
                                   {"cgroup", "cgroup"}}) {
    if (service[key])
      std::erase_if(container.host_namespaces,
                    [space = space](auto& known) { return known.value == space; });
    add_namespace(service[key], space, container);
  }
  const Value networks = service["networks"];
  for (const std::string& name : networks.names()) {
    const Value declared = root["networks"][name];
    const Value external = declared["external"];
    const Value real = external.is_map() ? external["name"] : declared["name"];
    if (real.text() == "host" || (external && !real && name == "host"))
      container.host_namespaces.push_back({"network", networks.place()});
  }
  const Value environment = service["environment"];
  for (const Value& entry : environment.items()) {
    environment.is_map() ? container.env.push_back({{entry.key(), entry.text()}, entry.place()})
                         : add_variable(entry, container);
  }
  for (const Value& option : service["security_opt"].items())
    add_security_option(option, container);
  add_capabilities(service["cap_add"], service["cap_drop"], container);
  for (const Value& device : service["devices"].items()) {
    const std::string text = (device.is_map() ? device["source"] : device).text();
    container.devices.push_back({text.substr(0, text.find(':')), device.place()});
  }
  for (const Value& rule : service["device_cgroup_rules"].items())
    container.devices.push_back(rule.placed());
  for (const Value& gpus :
       {service["gpus"], service["deploy"]["resources"]["reservations"]["devices"]}) {
    if (gpus) container.devices.push_back({"GPU", gpus.place()});
  }
  if (service["use_api_socket"].is_true())
    container.host_mounts.push_back({{"/var/run/docker.sock"}, service["use_api_socket"].place()});
  for (const Value& volume : service["volumes"].items())
    read_volume(volume, root["volumes"], container);
  for (const Value& tmpfs : service["tmpfs"].items()) {
    const std::string text = tmpfs.text() + ":";
    const auto parts = split(text, ':');
    add_tmpfs(std::string(parts[0]), parts[1], tmpfs.place(), container);
  }
  read_limits(service, container);
}

class ComposeReader {
 public:
  Model read(const yaml::Node& root, const std::string& file) {
    const Value top(files_.emplace_back(Value::File{file, true, model_}), &root, "the file");
    roots_.emplace(file, top);
    const yaml::Node* services = yaml::find(root, "services");
    for (const yaml::Entry& entry : services->entries) {
      const Value service(top.file(), entry.value.get(), entry.key->text);
      Container container({file, entry.key->at});
      container.service = entry.key->text;
      container.subject = "service " + quote(entry.key->text);
      container.runtimes.push_back(container.user);
      read_chain(service, top, container, 0);
      model_.containers.push_back(std::move(container));
    }
    return std::move(model_);
  }

 private:
  void read_chain(const Value& service, const Value& root, Container& container, int depth) {
    if (const Value extends = service["extends"]) {
      const Value file = extends.is_map() ? extends["file"] : Value(root.file(), nullptr, "");
      const Value base_root =
          file ? root_of(std::filesystem::path(root.file().name).parent_path() / file.text())
               : root;
      const Value base =
          base_root["services"][(extends.is_map() ? extends["service"] : extends).text()];
      if (base && depth < 16) {
        read_chain(base, base_root, container, depth + 1);
      } else {
        extends.complain("a service that can be read and does not extend itself");
      }
    }
    read_service(service, root, container);
  }

  Value root_of(const std::filesystem::path& path) {
    const std::string name = path.lexically_normal();
    if (const auto known = roots_.find(name); known != roots_.end()) return known->second;
    std::error_code ignored;
    const auto text = std::filesystem::is_regular_file(path, ignored)
                          ? read_file(name, max_file_size).value_or("")
                          : "";
    trees_.push_back(yaml::parse(decode_text(text)).value_or(nullptr));
    return roots_
        .emplace(name, Value(files_.emplace_back(Value::File{name, true, model_}),
                             trees_.back().get(), "the file"))
        .first->second;
  }

  Model model_;
  std::deque<Value::File> files_;
  std::vector<yaml::NodePtr> trees_;
  std::map<std::string, Value> roots_;
};

}  // namespace

Model from_compose(const yaml::Node& root, const std::string& file) {
  return ComposeReader().read(root, file);
}

}  // namespace mayfly::linter

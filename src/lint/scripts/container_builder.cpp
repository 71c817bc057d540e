#include "lint/scripts/container_builder.hpp"

#include <array>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "lint/container_settings.hpp"
#include "lint/numbers.hpp"
#include "lint/secrets.hpp"

namespace mayfly::linter::scripts {

ContainerBuilder::ContainerBuilder(Script& script, const Place& start, std::string subject)
    : script_(&script), container_(start) {
  container_.subject = std::move(subject);
  container_.is_started_by_script = true;
  container_.runtimes.push_back({"", start});
}

void ContainerBuilder::set(std::string_view option, const Text& value) {
  if (option == "volume") {
    add_bind(value, container_);
  } else if (option == "mount") {
    add_mount_option(value);
  } else if (option == "tmpfs") {
    const auto [path, options] = cut_at(value.value, ':');
    if (path == unknown_text) add_unknown(option, value.place, container_);
    const bool may_have_size = options == unknown_text || value.value == unknown_text;
    add_tmpfs(std::string(path), may_have_size ? "size=" + std::string(unknown_text) : options,
              value.place, container_);
  } else if (option == "volumes-from") {
    container_.unknown_settings.push_back({"another container's mounts", value.place});
  } else if (option == "pod") {
    container_.unknown_settings.push_back({"its pod's namespaces", value.place});
  } else if (option == "cap-add" || option == "cap-drop") {
    add_capabilities(option, value);
  } else if (option == "security-opt") {
    add_security_option(value, container_);
  } else if (option == "device") {
    add_device(value, container_);
  } else if (option == "device-cgroup-rule") {
    container_.devices.push_back(value);
  } else if (option == "gpus") {
    container_.devices.push_back({"GPU", value.place});
  } else if (option == "network" || option == "net") {
    add_network(value);
  } else if (option == "publish") {
    add_port(value, container_);
  } else if (option == "env") {
    add_variable(value, container_);
  } else if (option == "env-file") {
    script_->add_unchecked(
        {.message = "the variables that a container gets here are not checked",
         .fix = "Make sure that they hold no secret which the guest must not see.",
         .may_hold_settings = false},
        value.place);
  } else if (option == "ulimit") {
    add_ulimit(value);
  } else {
    last_values_.insert_or_assign(std::string(option), value);
  }
}

void ContainerBuilder::set_image(const Text& image) {
  // With Podman's --rootfs, the word names a folder of the host. ":O" puts an overlay over it.
  if (read_switch("rootfs").value) {
    const auto [folder, options] = cut_at(image.value, ':');
    const Mount root{.source = std::string(folder), .read_only = options == "O", .target = "/"};
    container_.host_mounts.push_back({root, image.place});
    return;
  }
  container_.images.push_back(image);
}

void ContainerBuilder::mark_incomplete(std::string_view phrase, const Place& place) {
  if (container_.is_incomplete) return;
  container_.is_incomplete = true;
  container_.unknown_settings.push_back({std::string(phrase), place});
}

void ContainerBuilder::add_mount_option(const Text& option) {
  const LongMount mount = parse_long_mount(option.value);
  if (mount.has_unknown_field) {
    add_unknown("mount", option.place, container_);
    if (mount.source.empty()) return;
  }
  add_mount(mount, option.place);
}

void ContainerBuilder::add_mount(const LongMount& mount, const Place& place) {
  if (mount.type == "tmpfs" || mount.type == "ramfs") {
    if (mount.read_only) return;
    const std::string options = mount.tmpfs_size.empty() ? "" : "size=" + mount.tmpfs_size;
    add_tmpfs(mount.target, options, place, container_);
    return;
  }
  const DriverOptions& driver = mount.driver;
  std::vector<std::string> host_paths = host_paths_of(driver);
  if (host_paths.empty() && contains(driver.type + driver.options, unknown_text)) {
    add_unknown("volume driver", place, container_);
  }
  const bool may_be_bind = contains(mount.type, unknown_text) && is_host_path(mount.source);
  if (may_be_bind || is_one_of(mount.type, "bind npipe glob")) host_paths.push_back(mount.source);

  Mount added{.source = mount.source, .read_only = mount.read_only, .target = mount.target};
  if (host_paths.empty()) container_.volumes.push_back({added, place});
  for (const std::string& path : host_paths) {
    script_->count_value();
    added.source = path;
    container_.host_mounts.push_back({added, place});
  }
}

// Podman and nerdctl take several names in one value.
void ContainerBuilder::add_capabilities(std::string_view option, const Text& names) {
  for (const std::string_view name : split(names.value, ',')) {
    script_->count_value();
    const Text capability{std::string(name), names.place};
    if (option == "cap-add") {
      add_capability(capability, container_);
    } else if (contains(name, unknown_text)) {
      add_unknown("dropped capability", names.place, container_);
    } else {
      drop_capability(capability, container_);
    }
  }
}

void ContainerBuilder::add_network(Text network) {
  // The long form is "name=NETWORK,alias=...".
  constexpr std::string_view name_field = "name=";
  const std::string written = network.value;
  for (const std::string_view field : split(written, ',')) {
    if (field.starts_with(name_field)) network.value = field.substr(name_field.size());
  }
  add_namespace(network, "network", container_);
  container_.network = std::move(network);
}

// Reads "name=soft[:hard]".
void ContainerBuilder::add_ulimit(const Text& ulimit) {
  const auto [name, limits] = cut_at(ulimit.value, '=');
  if (name != "nproc") return;
  const std::string_view hard = limits.substr(limits.find(':') + 1);
  nproc_ = {parse_docker_number(hard).value_or(0), ulimit.place};
}

const Text* ContainerBuilder::last_value(std::string_view option) const {
  const auto found = last_values_.find(option);
  return found == last_values_.end() ? nullptr : &found->second;
}

Located<bool> ContainerBuilder::read_switch(std::string_view option) {
  const Text* const value = last_value(option);
  if (value == nullptr) return {false, container_.place};
  if (contains(value->value, unknown_text)) add_unknown(option, value->place, container_);
  return {is_true(value->value), value->place};
}

Located<std::int64_t> ContainerBuilder::read_number(std::string_view option,
                                                    std::int64_t scale) const {
  const Text* const value = last_value(option);
  if (value == nullptr) return {0, container_.place};
  return {parse_docker_number(value->value, scale).value_or(0), value->place};
}

void ContainerBuilder::read_size(std::string_view option, Located<std::int64_t>& size) const {
  const Text* const value = last_value(option);
  if (value == nullptr) return;
  if (const auto bytes = parse_docker_size(value->value)) size = {*bytes, value->place};
}

void ContainerBuilder::read_text(std::string_view option, Text& text) {
  const Text* const value = last_value(option);
  if (value == nullptr) return;
  text = *value;
  // A user's group comes after a colon. Whether the user is root does not depend on it.
  const std::string_view name = cut_at(text.value, ':').first;
  if (contains(name, unknown_text)) add_unknown(option, text.place, container_);
}

void ContainerBuilder::finish_switches() {
  container_.privileged = read_switch("privileged");
  container_.read_only = read_switch("read-only");
  if (const auto [is_set, place] = read_switch("publish-all"); is_set) {
    container_.ports.push_back({Port{}, place});
  }
  if (const auto [is_set, place] = read_switch("use-api-socket"); is_set) {
    add_bind({"/var/run/docker.sock:/var/run/docker.sock", place}, container_);
  }
  // Only docker-py has this switch.
  if (const auto [is_set, place] = read_switch("network_disabled"); is_set) {
    container_.network = {"none", place};
  }
}

void ContainerBuilder::finish_namespaces() {
  constexpr std::array namespaces{std::pair{"pid", "process"}, std::pair{"ipc", "IPC"},
                                  std::pair{"uts", "UTS"}, std::pair{"userns", "user"},
                                  std::pair{"cgroupns", "cgroup"}};
  for (const auto& [option, name] : namespaces) {
    if (const Text* const mode = last_value(option)) add_namespace(*mode, name, container_);
  }
}

void ContainerBuilder::finish_limits() {
  read_size("memory", container_.memory);
  read_size("memory-swap", container_.memory_and_swap);
  read_size("shm-size", container_.shm);
  container_.processes = read_number("pids-limit");
  // Only docker-py has nano_cpus.
  const bool has_nano_cpus = last_value("nano_cpus") != nullptr;
  container_.nano_cpus =
      has_nano_cpus ? read_number("nano_cpus") : read_number("cpus", nano_per_cpu);
  set_cpu_quota(read_number("cpu-quota"), read_number("cpu-period").value, container_);
  apply_nproc(nproc_, container_);
}

void ContainerBuilder::finish() {
  const Text* const name = last_value("name");
  if (name != nullptr && is_word(name->value, "_.-") && !has_secret_shape(name->value)) {
    container_.subject = "container " + quote(name->value);
    container_.name_in_script = name->value;
  }
  read_text("user", container_.user);
  read_text("runtime", container_.runtimes.front());
  finish_switches();
  finish_namespaces();
  finish_limits();
  script_->add(std::move(container_));
}

}  // namespace mayfly::linter::scripts

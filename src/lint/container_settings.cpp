#include "lint/container_settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/text.hpp"
#include "lint/numbers.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/spec.hpp"

namespace mayfly::linter {
namespace {

constexpr std::size_t npos = std::string::npos;

// A single letter before a colon is always a drive, so no volume can have such a name.
bool starts_with_windows_drive(std::string_view path) {
  if (path.size() < 3 || path[1] != ':') return false;
  const bool is_letter = to_lower(path.substr(0, 1)) != to_upper(path.substr(0, 1));
  return is_letter && (path[2] == '\\' || path[2] == '/');
}

// Removes the first field of "source:target:options" from the text, and returns it.
std::string_view take_mount_field(std::string_view& text) {
  const std::size_t colon = text.find(':', starts_with_windows_drive(text) ? 2 : 0);
  const std::string_view field = text.substr(0, colon);
  text.remove_prefix(colon == npos ? text.size() : colon + 1);
  return field;
}

// Returns 0 for anything but a port's number.
int parse_port(std::string_view text) {
  constexpr std::int64_t max_port = 65535;
  const std::int64_t number = parse_docker_number(trim(text)).value_or(0);
  return number > 0 && number <= max_port ? static_cast<int>(number) : 0;
}

// Lists the folders that overlayfs's options name, as in "lowerdir=/a:/b,upperdir=/c".
std::vector<std::string> overlay_folders(std::string_view options) {
  std::vector<std::string> folders;
  for (const std::string_view option : split(options, ',')) {
    const std::size_t equals = option.find('=');
    if (!is_one_of(trim(option.substr(0, equals)), "lowerdir upperdir workdir")) continue;
    for (const std::string_view folder : split(option.substr(equals + 1), ':')) {
      folders.emplace_back(folder);
    }
  }
  return folders;
}

}  // namespace

void add_unknown(std::string_view setting, const Place& place, Container& container) {
  container.unknown_settings.push_back({fmt::format("its {} setting", quote(setting)), place});
}

void add_device(const Text& mapping, Container& container) {
  const std::string_view host_path = split(mapping.value, ':').front();
  if (host_path == unknown_text) {
    add_unknown("device", mapping.place, container);
  } else {
    container.devices.push_back({std::string(host_path), mapping.place});
  }
}

void add_security_option(const Text& option, Container& container) {
  const auto& [text, place] = option;
  const std::size_t separator = text.find_first_of("=:");
  const std::string name = text.substr(0, separator);
  const std::string value = separator == npos ? "true" : to_lower(text.substr(separator + 1));
  if (contains(name, unknown_text) || value == unknown_text) {
    add_unknown("security option", place, container);
  }
  if (name == "no-new-privileges") {
    container.no_new_privileges = {is_one_of(value, "true t 1"), place};
  }
  const bool disables_selinux = name == "label" && value == "disable";
  if (value == "unconfined" || disables_selinux) container.unconfined.push_back({name, place});
}

void add_capability(const Text& name, Container& container) {
  if (contains(name.value, unknown_text)) {
    add_unknown("added capability", name.place, container);
  } else {
    container.capabilities.push_back({normalize_capability(name.value), name.place});
  }
}

void drop_capability(const Text& name, Container& container) {
  if (container.drops_all_capabilities.value) return;
  container.drops_all_capabilities = {normalize_capability(name.value) == "ALL", name.place};
}

void add_capabilities(const Value& added, const Value& dropped, Container& container) {
  for (const Value& name : added.items()) add_capability(name.located_text(), container);
  if (dropped) container.drops_all_capabilities.place = dropped.place();
  for (const Value& name : dropped.items()) drop_capability(name.located_text(), container);
}

void add_namespace(const Text& mode, const char* name, Container& container) {
  if (mode.value == "host") container.host_namespaces.push_back({name, mode.place});
  // Another container's namespace can be the host's.
  if (mode.value == unknown_text || mode.value.starts_with("container:")) {
    container.unknown_settings.push_back({fmt::format("its {} namespace", name), mode.place});
  }
}

void add_variable(const Text& entry, Container& container) {
  const auto& [text, place] = entry;
  const std::size_t equals = text.find('=');
  if (equals == npos) return;
  container.env.push_back(
      {Variable{.name = text.substr(0, equals), .value = text.substr(equals + 1)}, place});
}

void add_port(const Text& mapping, Container& container) {
  const std::string_view text = mapping.value;
  if (text == unknown_text) {
    add_unknown("published port", mapping.place, container);
    return;
  }
  // An IPv6 address has colons of its own, so the fields are taken from the end.
  const std::size_t last_colon = text.rfind(':');
  const std::string_view host_side = last_colon == npos ? "" : text.substr(0, last_colon);
  const std::size_t address_end = host_side.rfind(':');
  const std::string_view address = address_end == npos ? "" : host_side.substr(0, address_end);
  add_port(std::string(address), text.substr(last_colon + 1), mapping.place, container);
}

void add_port(std::string address, std::string_view container_port, const Place& place,
              Container& container) {
  if (address.starts_with('[') && address.ends_with(']')) {
    address = address.substr(1, address.size() - 2);
  }
  const std::string_view without_protocol = container_port.substr(0, container_port.find('/'));
  const std::vector<std::string_view> range = split(without_protocol, '-');
  Port port{std::move(address), parse_port(range.front()), parse_port(range.back())};
  container.ports.push_back({std::move(port), place});
}

Mount parse_mount(std::string_view text) {
  const std::string_view first = take_mount_field(text);
  if (text.empty()) return {.source = "", .target = std::string(first)};
  const std::string_view second = take_mount_field(text);
  Mount mount{.source = std::string(first), .target = std::string(second)};
  for (const std::string_view option : split(text, ',')) {
    if (option == "ro" || option == "rw") mount.read_only = option == "ro";
  }
  return mount;
}

bool is_host_path(std::string_view source) {
  return starts_with_windows_drive(source) || source.find_first_of("/.~\\$") == 0 ||
         contains(source, "/");
}

void add_bind(const Text& bind, Container& container) {
  Mount mount = parse_mount(bind.value);
  if (mount.source.empty() && mount.target.starts_with(unknown_text)) {
    // The unknown part can hold a colon, and so a source.
    add_unknown("volume", bind.place, container);
    return;
  }
  auto& mounts = is_host_path(mount.source) ? container.host_mounts : container.volumes;
  mounts.push_back({std::move(mount), bind.place});
}

std::set<std::string> mount_targets(const Container& container) {
  std::set<std::string> targets;
  for (const auto& [mount, place] : container.host_mounts) targets.insert(mount.target);
  for (const auto& [mount, place] : container.volumes) targets.insert(mount.target);
  return targets;
}

std::vector<std::string> host_paths_of(const DriverOptions& volume) {
  if (contains(volume.options, "bind")) return {volume.device};
  if (volume.type == "overlay") return overlay_folders(volume.options);
  if (volume.type == "proc") return {"/proc"};
  if (is_one_of(volume.type, "sysfs cgroup cgroup2 debugfs tracefs")) return {"/sys"};
  if (volume.type == "devtmpfs") return {"/dev"};
  // A disk is a path, and a share on an SMB server starts with two slashes.
  if (volume.device.starts_with('/') && !is_one_of(volume.type, "nfs nfs4 cifs smb3 tmpfs")) {
    return {volume.device};
  }
  return {};
}

void add_tmpfs(const std::string& path, std::string_view options, const Place& place,
               Container& container) {
  constexpr std::string_view size_option = "size=";
  std::int64_t size = 0;
  for (const std::string_view option : split(options, ',')) {
    if (option == "ro") return;
    if (!option.starts_with(size_option)) continue;
    size = parse_docker_size(option.substr(size_option.size())).value_or(unknown_limit);
  }
  container.tmpfs.push_back({Tmpfs{path, size}, place});
}

void set_cpu_quota(const Located<std::int64_t>& quota, std::int64_t period, Container& container) {
  constexpr std::int64_t default_period_us = 100'000;
  if (quota.value <= 0) return;
  if (period <= 0) period = default_period_us;
  const bool is_unknown = quota.value > INT32_MAX || period == unknown_limit;
  container.nano_cpus = {is_unknown ? unknown_limit : quota.value * nano_per_cpu / period,
                         quota.place};
}

void apply_nproc(const Located<std::int64_t>& nproc, Container& container) {
  if (container.processes.value <= 0 || nproc.value == 0) return;
  const RuntimeTraits runtime = traits_of(container.runtimes.front().value);
  if (runtime.is_gvisor()) container.processes = nproc;
}

}  // namespace mayfly::linter

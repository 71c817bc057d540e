#include "lint/container_settings.hpp"

#include <algorithm>
#include <cstdint>

#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::linter {
namespace {

constexpr std::size_t npos = std::string::npos;

// Returns a capability's name in upper case, without "CAP_".
std::string normalize_capability(const std::string& text) {
  constexpr std::string_view prefix = "CAP_";
  std::string name = to_upper(text);
  if (name.starts_with(prefix)) name.erase(0, prefix.size());
  return name;
}

// "c:/data" could also mount the volume "c", so a forward slash counts only after a capital letter.
bool starts_with_windows_drive(std::string_view path) {
  if (path.size() < 3 || path[1] != ':') return false;
  const bool has_capital = path[0] >= 'A' && path[0] <= 'Z';
  return path[2] == '\\' || (path[2] == '/' && has_capital);
}

}  // namespace

void add_security_option(const Value& option, Container& container) {
  const std::string text = option.text();
  const std::size_t separator = text.find_first_of("=:");
  const std::string name = text.substr(0, separator);
  const std::string value = separator == npos ? "true" : to_lower(text.substr(separator + 1));
  if (name == "no-new-privileges") {
    const bool enabled = value == "true" || value == "1";
    container.no_new_privileges = {enabled, option.place()};
  }
  const bool disables_selinux = name == "label" && value == "disable";
  if (value == "unconfined" || disables_selinux) {
    container.unconfined.push_back({name, option.place()});
  }
}

void add_capabilities(const Value& added, const Value& dropped, Container& container) {
  for (const Value& name : added.items()) {
    container.capabilities.push_back({normalize_capability(name.text()), name.place()});
  }
  if (!dropped) return;
  container.drops_all_capabilities.place = dropped.place();
  for (const Value& name : dropped.items()) {
    if (normalize_capability(name.text()) == "ALL") container.drops_all_capabilities.value = true;
  }
}

void add_namespace(const Value& mode, const char* name, Container& container) {
  if (mode.text() == "host") container.host_namespaces.push_back({name, mode.place()});
}

void add_variable(const Value& entry, Container& container) {
  const std::string text = entry.text();
  const std::size_t equals = text.find('=');
  if (equals == npos) return;
  container.env.push_back(
      {Variable{.name = text.substr(0, equals), .value = text.substr(equals + 1)}, entry.place()});
}

void add_bind(const Value& bind, Container& container) {
  const std::string text = bind.text();
  // A Windows drive has a colon of its own, which does not end the source.
  const bool has_drive = starts_with_windows_drive(text);
  const std::size_t source_end = text.find(':', has_drive ? 2 : 0);
  // A target that stands alone is an anonymous volume.
  const std::string source = source_end == npos ? "" : text.substr(0, source_end);
  const std::string_view options = std::string_view(text).substr(text.rfind(':') + 1);
  const bool read_only = std::ranges::count(split(options, ','), "ro") > 0;

  const bool is_path = has_drive || source.find_first_of("/.~\\$") == 0 || contains(source, "/");
  auto& mounts = is_path ? container.host_mounts : container.volumes;
  mounts.push_back({Mount{source, read_only}, bind.place()});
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

void add_tmpfs_with_size(const std::string& path, const Value& size, const Place& place,
                         Container& container) {
  const std::string options = size ? "size=" + size.text() : "";
  add_tmpfs(path, options, place, container);
}

void read_cpu_quota(const Value& quota, const Value& period, Container& container) {
  constexpr std::int64_t default_period_us = 100'000;
  Located<std::int64_t> quota_us;
  Located<std::int64_t> period_us{default_period_us, {}};
  quota.read_number(quota_us);
  const bool period_is_number = period.text().find_first_not_of("0123456789") == npos;
  if (period_is_number) period.read_number(period_us);
  if (quota_us.value <= 0) return;

  const bool would_overflow = quota_us.value > INT32_MAX;
  const std::int64_t nano_cpus =
      would_overflow ? unknown_limit : quota_us.value * nano_per_cpu / period_us.value;
  container.nano_cpus = {nano_cpus, quota_us.place};
}

void apply_nproc(const Value& nproc, Container& container) {
  if (container.processes.value <= 0) return;
  const RuntimeTraits runtime = traits_of(container.runtimes.front().value);
  if (runtime.is_gvisor()) nproc.read_number(container.processes);
}

}  // namespace mayfly::linter

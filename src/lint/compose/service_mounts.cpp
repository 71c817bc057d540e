#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "lint/compose/service.hpp"
#include "lint/container_settings.hpp"
#include "lint/paths.hpp"
#include "policy/scratch_paths.hpp"

namespace mayfly::linter {
namespace {

std::string granted_name(const Value& grant) {
  return grant.is_map() ? grant["source"].text() : grant.text();
}

// The target of a secret or a config is a whole path, or a name in its default folder.
std::string granted_path(const Value& grant, const std::string& default_folder) {
  const bool has_target = grant.is_map() && grant["target"];
  return path_from(default_folder, has_target ? grant["target"].text() : granted_name(grant));
}

class MountReader {
 public:
  MountReader(const ServiceContext& context, Container& container)
      : context_(context), container_(container) {}

  void read_volume(const Value& volume) {
    if (volume.is_map()) {
      read_long_volume(volume);
      return;
    }
    Mount mount = parse_mount(volume.text());
    if (mount.source.empty() && mount.target.starts_with(unknown_text)) {
      // The unknown part can hold a colon, and so a source.
      add_unknown("volume", volume.place(), container_);
    } else if (is_host_path(mount.source)) {
      add_host_mount(std::move(mount), volume);
    } else {
      add_volume(std::move(mount), volume);
    }
  }

  // Compose binds the file of a secret or a config into the container.
  void read_grants(const Value& grants, const Declarations& declarations,
                   const std::string& default_folder) {
    for (const Value& grant : grants.items()) {
      const Value* const declaration = declarations.find(granted_name(grant));
      if (declaration == nullptr) continue;
      const Value file = (*declaration)["file"];
      if (!file) continue;
      const std::string target = granted_path(grant, default_folder);
      add_host_mount({.source = file.text(), .read_only = true, .target = target}, file);
    }
  }

 private:
  void read_long_volume(const Value& volume) {
    const std::string type = volume["type"].text();
    const std::string target = volume["target"].text();
    const bool read_only = volume["read_only"].is_true();
    if (type == "tmpfs") {
      // Nothing can fill a read-only one.
      if (read_only) return;
      const Tmpfs tmpfs{clean_path(target), volume["tmpfs"]["size"].size().value};
      container_.tmpfs.push_back({tmpfs, volume.place()});
      return;
    }
    const Value source = volume["source"];
    Mount mount{source.text(), read_only, target};
    const Value& written_at = source ? source : volume;
    const bool may_be_bind = contains(type, unknown_text) && is_host_path(mount.source);
    if (may_be_bind || type == "bind" || type == "npipe" || mount.source.starts_with('/')) {
      add_host_mount(std::move(mount), written_at);
    } else {
      add_volume(std::move(mount), written_at);
    }
  }

  // A named volume exposes the host's files if the local driver's options say so.
  void add_volume(Mount mount, const Value& written_at) {
    if (const Value* const declaration = context_.volumes.find(mount.source)) {
      const Value options = (*declaration)["driver_opts"];
      const Value device = options["device"];
      const DriverOptions driver{options["type"].text(), device.text(), options["o"].text()};
      context_.files.budget().spend_on_text(driver.device.size() + driver.options.size());
      const std::vector<std::string> paths = host_paths_of(driver);
      const Value& named_at = driver.type == "overlay" ? options["o"] : device;
      for (const std::string& path : paths) {
        add_host_mount({path, mount.read_only, mount.target}, named_at ? named_at : options);
      }
      if (!paths.empty()) return;
    }
    mount.target = clean_path(mount.target);
    container_.volumes.push_back({std::move(mount), written_at.place()});
  }

  void add_host_mount(Mount mount, const Value& written_at) {
    context_.files.budget().spend_on_values(1);
    context_.files.budget().spend_on_text(mount.source.size());
    mount.target = clean_path(mount.target);
    mount.folder = written_at.folder();
    // A project can hold a symbolic link to anything, and the engine mounts what it leads to.
    mount.source = follow_links(mount.folder, mount.source);
    // Only a path that starts upwards can be mistaken for one of the host's own.
    if (is_at_or_below(normal_path(mount.source), "..")) {
      const std::string path = path_from(mount.folder, mount.source);
      mount.is_inside_project = context_.files.is_in_checked_folder(path);
      mount.leaves_work_tree =
          !mount.is_inside_project && !is_inside(work_tree_or_self(mount.folder), path);
    }
    container_.host_mounts.push_back({std::move(mount), written_at.place()});
  }

  const ServiceContext& context_;
  Container& container_;
};

}  // namespace

void read_service_mounts(const Value& service, const ServiceContext& context,
                         Container& container) {
  const Value use_api_socket = service["use_api_socket"];
  if (use_api_socket.is_unknown()) add_unknown("use_api_socket", use_api_socket.place(), container);
  if (use_api_socket.is_true()) {
    constexpr const char* socket = "/var/run/docker.sock";
    container.host_mounts.push_back({{.source = socket, .target = socket}, use_api_socket.place()});
  }

  MountReader reader(context, container);
  for (const Value& volume : service["volumes"].items()) {
    reader.read_volume(volume);
  }
  reader.read_grants(service["secrets"], context.secrets, "/run/secrets");
  reader.read_grants(service["configs"], context.configs, "/");

  for (const Value& tmpfs : service["tmpfs"].items()) {
    const std::string text = tmpfs.text();
    const auto parts = split(text, ':');
    const std::string_view options = parts.size() > 1 ? parts[1] : "";
    add_tmpfs(std::string(parts[0]), options, tmpfs.place(), container);
  }
}

}  // namespace mayfly::linter

#include <fmt/core.h>

#include <climits>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "compat/docker/body/readers.hpp"
#include "compat/docker/body/table.hpp"

namespace mayfly::compat::docker::body {
namespace {

constexpr std::size_t max_mounts = 32;
constexpr std::size_t max_binds = 16;
constexpr std::size_t max_tmpfs_options = 32;
constexpr std::size_t max_tmpfs_options_size = 256;

// A bind is a copy, so labels, propagation and caching do not apply to it.
constexpr std::string_view harmless_bind_options =
    "z Z nocopy private rprivate shared rshared slave rslave consistent cached delegated";
// A scratch folder has these properties already, or the guest cannot tell the difference.
constexpr std::string_view harmless_tmpfs_options =
    "defaults rw exec nosuid nodev mode uid gid sync async dirsync atime noatime diratime "
    "nodiratime relatime norelatime strictatime nostrictatime private rprivate";
constexpr std::string_view lowered_tmpfs_options = "ro noexec suid dev nr_inodes nr_blocks mpol";

constexpr Refused no_stored_volumes{
    "a sandbox has no volume that outlives it",
    "Use a tmpfs, or bind a folder that the policy's docker.folders allows."};

// One entry of Mounts.
struct MountRequest {
  std::string type;
  std::string source;
  std::string target;
  bool read_only = false;
  std::optional<Bytes> size;
};

// Returns the clean path of a new mount, or nothing if it cannot be one.
std::optional<std::string> claim_target(const Field& field, const std::string& path, Draft& draft) {
  std::string target = field.sandbox_path(path);
  if (target.empty()) return std::nullopt;
  if (target == "/") {
    field.reject("has the target '/'", "Choose a folder below the root.");
    return std::nullopt;
  }
  if (!draft.mount_targets.insert(target).second) {
    field.reject(fmt::format("is a duplicate mount point: {}", quote(target)),
                 "Give each mount a target of its own.");
    return std::nullopt;
  }
  return target;
}

void add_folder(const Field& field, const std::string& path, std::optional<Bytes> size,
                Draft& draft) {
  if (auto target = claim_target(field, path, draft)) {
    draft.config.folders.push_back({.path = std::move(*target), .size = size});
  }
}

void add_bind(const Field& field, container::Bind bind, Draft& draft) {
  if (!bind.source.starts_with('/') || bind.source.size() >= PATH_MAX) {
    field.reject(fmt::format("has the source {}, which is not a host path", quote(bind.source)),
                 fmt::format("Give an absolute path of less than {} bytes.", PATH_MAX));
  } else if (draft.config.binds.size() == max_binds) {
    field.reject(fmt::format("passes the limit of {} binds", max_binds),
                 "Bind one folder that holds the others.");
  } else if (auto target = claim_target(field, bind.target, draft)) {
    bind.target = std::move(*target);
    bind.field = field.name();
    draft.config.binds.push_back(std::move(bind));
  }
}

void refuse_named_volume(const Field& field, std::string_view name) {
  field.refuse(fmt::format("is refused: {} is a named volume, and {}", quote(name),
                           no_stored_volumes.reason),
               no_stored_volumes.fix);
}

bool bind_options_allow_writing(const Field& field, std::string_view options) {
  bool writable = true;
  for (const std::string_view option : split(options, ',')) {
    if (option == "ro") {
      writable = false;
    } else if (option != "rw" && !option.empty() && !is_one_of(option, harmless_bind_options)) {
      field.reject(fmt::format("has the unknown mode {}", quote(option)), "Use ro or rw.");
    }
  }
  return writable;
}

// Reads SOURCE:TARGET[:OPTIONS], or a lone TARGET, which is an anonymous volume.
void read_bind(const Field& field, Draft& draft) {
  const std::string text = field.text();
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() > 3 || parts[0].empty()) {
    field.reject(fmt::format("is {}, which is not a bind", quote(text)),
                 "Write SOURCE:TARGET or SOURCE:TARGET:ro. Use --mount for a path with a colon.");
  } else if (parts.size() == 1) {
    add_folder(field, text, std::nullopt, draft);
  } else if (!parts[0].starts_with('/')) {
    refuse_named_volume(field, parts[0]);
  } else {
    const bool writable = parts.size() == 2 || bind_options_allow_writing(field, parts[2]);
    add_bind(field, {std::string(parts[0]), std::string(parts[1]), writable}, draft);
  }
}

void warn_of_tmpfs_option(const Field& field, std::string_view option) {
  field.warn(
      fmt::format("has the option {}, which a scratch folder does not follow", quote(option)));
}

std::optional<Bytes> tmpfs_size_of(const Field& field, std::string_view text) {
  if (text.ends_with('%')) {
    warn_of_tmpfs_option(field, fmt::format("size={}", text));
    return std::nullopt;
  }
  const auto count = parse_whole(text);
  const auto size = count ? Bytes{*count} : parse_size(text);
  if (!size) {
    field.reject(fmt::format("has the size {}, which is not one", quote(text)),
                 "Give a number of bytes, or a size such as 512k, 16m or 1g.");
  }
  // To Linux, a size of 0 means no limit.
  return size == Bytes{0} ? std::nullopt : size;
}

// Reads options such as "rw,size=16m", and returns the size if they have one.
std::optional<Bytes> read_tmpfs_options(const Field& field, std::string_view options) {
  std::optional<Bytes> size;
  for (const std::string_view option : split(options, ',')) {
    const std::string_view name = option.substr(0, option.find('='));
    if (option.starts_with("size=")) {
      size = tmpfs_size_of(field, option.substr(name.size() + 1));
    } else if (is_one_of(name, lowered_tmpfs_options)) {
      warn_of_tmpfs_option(field, name);
    } else if (!option.empty() && !is_one_of(name, harmless_tmpfs_options)) {
      field.reject(fmt::format("has the unknown option {}", quote(option)),
                   "Leave it out. A tmpfs needs only a size, such as size=16m.");
    }
  }
  return size;
}

void read_mount_bind_options(const Field& field, MountRequest& mount) {
  static const Table<MountRequest> table{
      {"Propagation", Ignored{}},
      {"NonRecursive", Lowered{"all that is below a bind's source is copied"}},
      {"CreateMountpoint", Lowered{"a bind's source must exist"}},
      {"ReadOnlyNonRecursive", Ignored{}},
      {"ReadOnlyForceRecursive", Ignored{}},
  };
  read_members(table, Members(field), mount);
}

void read_mount_driver(const Field& field, MountRequest& mount) {
  static const Table<MountRequest> table{
      {"Name",
       [](const Field& name, MountRequest& /*mount*/) {
         if (name.text() != "local") refuse(name, no_stored_volumes);
       }},
      // With options, the local driver mounts any folder or device of the host.
      {"Options", no_stored_volumes},
  };
  read_members(table, Members(field), mount);
}

void read_mount_volume_options(const Field& field, MountRequest& mount) {
  static const Table<MountRequest> table{
      {"DriverConfig", read_mount_driver},
      {"Subpath", no_stored_volumes},
      {"NoCopy", Ignored{}},
      {"Labels", Ignored{}},
  };
  read_members(table, Members(field), mount);
}

void read_mount_tmpfs_flags(const Field& field, MountRequest& /*mount*/) {
  for (const Field& option : field.items(max_tmpfs_options)) {
    const std::string text = join(option.texts(2), "=");
    if (text != "exec") warn_of_tmpfs_option(field, text);
  }
}

void read_mount_tmpfs_options(const Field& field, MountRequest& mount) {
  static const Table<MountRequest> table{
      {"SizeBytes", [](const Field& size, MountRequest& tmpfs) { tmpfs.size = {size.number(1)}; }},
      {"Options", read_mount_tmpfs_flags},
      {"Mode", Ignored{}},
  };
  read_members(table, Members(field), mount);
}

MountRequest mount_request_of(const Field& object) {
  static const Table<MountRequest> table{
      {"Type", [](const Field& field, MountRequest& mount) { mount.type = field.text(); }},
      {"Source", [](const Field& field, MountRequest& mount) { mount.source = field.text(); }},
      {"Target", [](const Field& field, MountRequest& mount) { mount.target = field.text(); }},
      {"ReadOnly", [](const Field& field, MountRequest& mount) { mount.read_only = field.flag(); }},
      {"BindOptions", read_mount_bind_options},
      {"VolumeOptions", read_mount_volume_options},
      {"TmpfsOptions", read_mount_tmpfs_options},
      {"ImageOptions", Refused{"a sandbox has only its own image", "Copy the files in instead."}},
      {"ClusterOptions", no_stored_volumes},
      {"Consistency", Ignored{}},
  };
  MountRequest mount;
  read_members(table, Members(object), mount);
  return mount;
}

void read_mount(const Field& field, Draft& draft) {
  const MountRequest mount = mount_request_of(field);
  if (mount.type == "bind") {
    add_bind(field, {mount.source, mount.target, !mount.read_only}, draft);
  } else if (mount.type.empty()) {
    field.reject("has no Type", "Give the type bind, tmpfs or volume.");
  } else if (!is_one_of(mount.type, "tmpfs volume")) {
    field.refuse(
        fmt::format("is refused: a sandbox has no mount of the type {}", quote(mount.type)),
        "Use the type bind or tmpfs.");
  } else if (mount.source.empty()) {
    if (mount.read_only) warn_of_tmpfs_option(field, "ro");
    add_folder(field, mount.target, mount.size, draft);
  } else if (mount.type == "volume") {
    refuse_named_volume(field, mount.source);
  } else {
    field.reject("is a tmpfs with a Source", "Leave the source out.");
  }
}

}  // namespace

void read_binds(const Field& field, Draft& draft) {
  for (const Field& item : field.items(max_mounts)) read_bind(item, draft);
}

void read_mounts(const Field& field, Draft& draft) {
  for (const Field& item : field.items(max_mounts)) read_mount(item, draft);
}

void read_tmpfs(const Field& field, Draft& draft) {
  for (const auto& [path, options] : field.entries(max_mounts)) {
    const auto size = read_tmpfs_options(field, options.text(max_tmpfs_options_size));
    add_folder(field, field.keep(path, max_text_size), size, draft);
  }
}

void read_volumes(const Field& field, Draft& draft) {
  for (const auto& [key, value] : field.entries(max_mounts)) {
    // docker-py also lists the target of each bind here. HostConfig has been read by now.
    const std::string path = field.sandbox_path(field.keep(key, max_text_size));
    if (!draft.mount_targets.contains(path)) add_folder(field, path, std::nullopt, draft);
  }
}

void read_volume_driver(const Field& field, Draft& /*draft*/) {
  if (field.text() != "local") refuse(field, no_stored_volumes);
}

}  // namespace mayfly::compat::docker::body

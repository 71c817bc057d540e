#include "lint/classify.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "policy/address.hpp"

namespace mayfly::linter {
namespace {

// Spells a mount's source in one way, so that it can be compared with the lists below.
std::string normalize_path(std::string path) {
  std::ranges::replace(path, '\\', '/');
  path = std::filesystem::path(path).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  // From most project folders, four steps up reach the root.
  if (path.starts_with("../../../../")) {
    constexpr std::string_view step_up = "../";
    path = "/" + path.substr(path.rfind(step_up) + step_up.size());
  }
  // /var/run is a link to /run.
  if (path.starts_with("/var/run")) path.erase(0, std::string_view("/var").size());
  return path;
}

// Whether the path is one of these, or lies inside one.
bool is_within(std::string_view path, std::initializer_list<std::string_view> folders) {
  return std::ranges::any_of(folders, [&](std::string_view folder) {
    if (!path.starts_with(folder)) return false;
    return path.size() == folder.size() || path[folder.size()] == '/';
  });
}

bool exposes_engine_socket(std::string_view path) {
  constexpr std::string_view sockets =
      "docker.sock docker.sock.raw containerd.sock podman.sock crio.sock docker_engine";
  const std::string_view file_name = path.substr(path.rfind('/') + 1);
  return is_one_of(file_name, sockets) || path == "/run" ||
         is_within(path, {"/run/docker", "/run/containerd", "/run/podman", "/run/crio"});
}

bool is_harmless_file(std::string_view path) {
  return is_one_of(
      path, "/etc/localtime /etc/timezone /dev/null /dev/zero /dev/urandom /dev/random /dev/log");
}

bool is_system_path(std::string_view path, bool read_only) {
  // These are dangerous as a whole, although a single file in them may be harmless.
  constexpr std::string_view whole_folders =
      "/ /etc /usr /bin /sbin /lib /lib64 /var /var/lib /root /home /usr/bin /usr/sbin "
      "/usr/lib /usr/local /usr/src /usr/share";
  if (is_one_of(path, whole_folders)) return true;
  // Any part of these is dangerous, even to read.
  if (is_within(path, {"/proc", "/sys", "/dev", "/boot", "/lib/modules", "/var/lib/docker",
                       "/var/lib/containerd", "/var/lib/kubelet", "/etc/shadow", "/etc/sudoers",
                       "/etc/ssh"})) {
    return true;
  }
  // The remaining folders are dangerous only if the container can write to them.
  if (read_only) return false;
  if (is_within(path, {"/etc/letsencrypt", "/usr/src", "/usr/share"})) return false;
  return is_within(path, {"/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/var/spool/cron"});
}

bool is_credential_store(std::string_view file_name) {
  return is_one_of(file_name,
                   ".ssh .aws .kube .docker .gnupg .azure gcloud .netrc .git-credentials .npmrc "
                   ".pypirc .vault-token");
}

bool holds_credentials(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  const bool is_under_homes = path.starts_with("/home/") || path.starts_with("/Users/");
  // "/home/NAME" has three parts, of which the first is empty.
  const bool is_home = path == "~" || (is_under_homes && parts.size() == 3);
  return is_home || std::ranges::any_of(parts, is_credential_store) ||
         is_within(path, {"/etc/kubernetes", "/etc/ssl/private", "/run/secrets"});
}

// Whether anyone can get a name under the domain, as under "com", "co.uk" or "github.io".
bool is_public_suffix(std::string_view domain) {
  const std::vector<std::string_view> labels = split(domain, '.');
  if (labels.size() == 1) return true;
  const bool is_under_country = labels.size() == 2 && labels[1].size() == 2;
  if (is_under_country && is_one_of(labels[0], "co com org net ac gov")) return true;
  constexpr std::string_view hosting_domains =
      "amazonaws.com s3.amazonaws.com cloudfront.net googleapis.com appspot.com run.app "
      "azurewebsites.net windows.net blob.core.windows.net github.io githubusercontent.com "
      "herokuapp.com vercel.app netlify.app pages.dev workers.dev ngrok.io ngrok.app nip.io";
  return is_one_of(domain, hosting_domains);
}

}  // namespace

MountKind classify_mount(const Mount& mount) {
  const std::string path = normalize_path(mount.source);
  if (exposes_engine_socket(path)) return MountKind::socket;
  if (is_harmless_file(path)) return MountKind::project;
  if (is_system_path(path, mount.read_only)) return MountKind::system;
  if (holds_credentials(path)) return MountKind::credentials;
  const bool has_windows_drive = contains(path, ":");
  const bool is_absolute = path.starts_with('/') || path.starts_with('~') || has_windows_drive;
  return is_absolute ? MountKind::host : MountKind::project;
}

Reach classify_host(const std::string& host) {
  if (const auto address_kind = classify_address(host)) {
    if (address_kind == AddressKind::metadata) return Reach::metadata;
    if (address_kind == AddressKind::internal) return Reach::internal;
    return Reach::narrow;
  }
  const bool is_wildcard = host.starts_with('*');
  std::string_view domain = host;
  if (domain.starts_with("*.")) domain.remove_prefix(2);
  if (is_one_of(domain, "metadata metadata.google.internal metadata.goog instance-data")) {
    return Reach::metadata;
  }
  const std::string_view top_level = domain.substr(domain.rfind('.') + 1);
  if (is_one_of(top_level, "localhost local internal lan")) return Reach::internal;
  if (is_wildcard) return is_public_suffix(domain) ? Reach::wide : Reach::narrow;
  // A name without a dot is looked up on the local network.
  return contains(domain, ".") ? Reach::narrow : Reach::internal;
}

bool is_root(const std::string& user) {
  const std::string name = user.substr(0, user.find(':'));
  const bool is_zero = !name.empty() && name.find_first_not_of('0') == std::string::npos;
  return name == "root" || is_zero;
}

}  // namespace mayfly::linter

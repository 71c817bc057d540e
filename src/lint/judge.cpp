#include "lint/judge.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "policy/address.hpp"

namespace mayfly::linter {
namespace {

// Whether the test holds for any of the words, which are separated by spaces.
template <class Test>
bool any_word(std::string_view words, Test test) {
  return std::ranges::any_of(split(words, ' '), test);
}

bool is_one_of(std::string_view text, std::string_view words) {
  return any_word(words, [&](std::string_view word) { return word == text; });
}

}  // namespace

MountKind judge_mount(const Mount& mount) {
  std::string path = mount.source;
  std::ranges::replace(path, '\\', '/');
  path = std::filesystem::path(path).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (path.starts_with("/var/run")) path.erase(0, 4);
  const auto parts = split(path, '/');
  const auto under = [&](std::string_view folders) {
    return any_word(folders, [&](std::string_view folder) {
      return (path + "/").starts_with(std::string(folder) + "/");
    });
  };
  if (is_one_of(
          parts.back(),
          "docker.sock docker.sock.raw containerd.sock podman.sock crio.sock docker_engine") ||
      path == "/run" || under("/run/docker /run/containerd /run/podman /run/crio")) {
    return MountKind::socket;
  }
  if (is_one_of(
          path,
          "/etc/localtime /etc/timezone /dev/null /dev/zero /dev/urandom /dev/random /dev/log"))
    return MountKind::project;
  if (is_one_of(path,
                "/ /etc /usr /bin /sbin /lib /lib64 /var /var/lib /root /home /usr/bin /usr/sbin "
                "/usr/lib /usr/local /usr/src /usr/share") ||
      under("/proc /sys /dev /boot /lib/modules /var/lib/docker /var/lib/containerd "
            "/var/lib/kubelet /etc/shadow /etc/sudoers /etc/ssh") ||
      (!mount.read_only && under("/etc /usr /bin /sbin /lib /lib64 /var/spool/cron") &&
       !under("/etc/letsencrypt /usr/src /usr/share"))) {
    return MountKind::system;
  }
  const bool home =
      path == "~" ||
      (parts.size() == 3 && (parts[1] == "home" || parts[1] == "Users") && parts[0].empty());
  const bool hidden = std::ranges::any_of(parts, [](std::string_view part) {
    return is_one_of(part,
                     ".ssh .aws .kube .docker .gnupg .azure gcloud .netrc .git-credentials .npmrc "
                     ".pypirc .vault-token");
  });
  if (home || hidden || under("/etc/kubernetes /etc/ssl/private /run/secrets"))
    return MountKind::credentials;
  return path.starts_with('/') || path.starts_with('~') || contains(path, ":") ? MountKind::host
                                                                               : MountKind::project;
}

Reach judge_host(const std::string& host) {
  if (const auto kind = judge_address(host)) {
    return kind == AddressKind::metadata   ? Reach::metadata
           : kind == AddressKind::internal ? Reach::internal
                                           : Reach::narrow;
  }
  const std::string_view name = std::string_view(host).substr(host.starts_with("*.") ? 2 : 0);
  if (is_one_of(name, "metadata metadata.google.internal metadata.goog instance-data"))
    return Reach::metadata;
  const auto labels = split(name, '.');
  if (is_one_of(labels.back(), "localhost local internal lan") ||
      (labels.size() == 1 && !host.starts_with('*')))
    return Reach::internal;
  // Under these, anyone can get a name.
  const bool open_to_all = labels.size() == 1 ||
                           (labels.size() == 2 && labels[1].size() == 2 &&
                            is_one_of(labels[0], "co com org net ac gov")) ||
                           is_one_of(name,
                                     "amazonaws.com s3.amazonaws.com cloudfront.net googleapis.com "
                                     "appspot.com run.app azurewebsites.net "
                                     "windows.net blob.core.windows.net github.io "
                                     "githubusercontent.com herokuapp.com vercel.app "
                                     "netlify.app pages.dev workers.dev ngrok.io ngrok.app nip.io");
  return host.starts_with('*') && open_to_all ? Reach::wide : Reach::narrow;
}

bool is_secret_name(std::string_view name) {
  const std::string upper = "_" + to_upper(name);
  return any_word(
      "PASSWORD PASSWD _PASS _PWD PASSPHRASE SECRET TOKEN APIKEY _API_KEY _SECRET_KEY "
      "_SECRET_KEY_BASE _ACCESS_KEY "
      "_PRIVATE_KEY _ENCRYPTION_KEY _SIGNING_KEY _MASTER_KEY _CREDENTIALS",
      [&](std::string_view ending) { return upper.ends_with(ending); });
}

bool has_secret_shape(std::string_view text) {
  if (const std::size_t scheme = text.find("://"); scheme != std::string_view::npos) {
    const std::string_view authority = split(text.substr(scheme + 3, 512), '/').front();
    const std::string_view login = authority.substr(0, authority.rfind('@') + 1);
    const std::string_view password = login.substr(std::min(login.find(':'), login.size()));
    if (password.size() > 2 && !contains(password, unknown)) return true;
  }
  return contains(text, "PRIVATE KEY-----") ||
         any_word("AKIA ghp_ gho_ ghs_ github_pat_ glpat- sk- sk_live_ xoxb- xoxp- AIza mayfly_",
                  [&](std::string_view start) {
                    const std::size_t at = text.find(start);
                    return at != std::string_view::npos &&
                           (at == 0 || !is_word(text.substr(at - 1, 1), "-_")) &&
                           text.size() - at >= 20 && is_word(text.substr(at, 20), "-_") &&
                           text.substr(at, 40).find_first_of("0123456789") !=
                               std::string_view::npos;
                  });
}

bool is_secret(const Variable& variable) {
  const std::string& value = variable.value;
  const bool plain = value.empty() || value.starts_with('/') || contains(value, unknown) ||
                     is_one_of(to_lower(value), "true false yes no on off 0 1");
  return (is_secret_name(variable.name) && !plain) || has_secret_shape(value);
}

bool is_root(const std::string& user) {
  const std::string name = user.substr(0, user.find(':'));
  return name == "root" || (!name.empty() && name.find_first_not_of('0') == std::string::npos);
}

}  // namespace mayfly::linter

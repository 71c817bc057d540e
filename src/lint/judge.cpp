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
  for (std::size_t end = 0; end != std::string_view::npos; words.remove_prefix(end + 1)) {
    end = words.find(' ');
    if (test(words.substr(0, end))) return true;
  }
  return false;
}

}  // namespace

MountKind judge_mount(const Mount& mount) {
  std::string path = mount.source;
  std::ranges::replace(path, '\\', '/');
  path = std::filesystem::path(path).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  // From most places where a project lies, this many steps up reach the root.
  if (path.starts_with("../../../../"))
    path = "/" + path.substr(std::min(path.rfind("../") + 3, path.size()));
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
  const std::string upper =
      "_" + to_upper(name.substr(0, name.find_last_not_of("_0123456789") + 1));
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
  const std::string name = to_upper(variable.name);
  const bool has_digit = value.find_first_of("0123456789") != std::string::npos;
  const bool path =
      value.starts_with('/') && (!has_digit || value.find_first_of("/.", 1) != std::string::npos);
  const bool count = name.ends_with("TOKEN") && value.size() < 8 && parse_whole(value);
  const bool plain = value.empty() || path || count || contains(value, unknown) ||
                     is_one_of(to_lower(value), "true false yes no on off 0 1");
  // Many a _KEY is an index or a label, so its value must look made by a machine.
  const bool key = name.ends_with("_KEY") && !contains(name, "PUB") && !contains(name, "GPG") &&
                   has_digit && value.size() >= 16 && is_word(value, "-_+/=");
  return ((is_secret_name(name) || key) && !plain) || has_secret_shape(value);
}

bool is_root(const std::string& user) {
  const std::string name = user.substr(0, user.find(':'));
  return name == "root" || (!name.empty() && name.find_first_not_of('0') == std::string::npos);
}

}  // namespace mayfly::linter

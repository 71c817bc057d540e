#include "lint/scripts/run_options.hpp"

#include <array>
#include <map>
#include <set>
#include <utility>

#include "base/text.hpp"

namespace mayfly::linter::scripts {
namespace {

constexpr std::string_view docker_switches =
    "detach disable-content-trust help init interactive no-healthcheck oom-kill-disable privileged "
    "publish-all quiet read-only rm sig-proxy tty use-api-socket";

constexpr std::string_view docker_value_options =
    "add-host annotation attach blkio-weight blkio-weight-device cap-add cap-drop cgroup-parent "
    "cgroupns cidfile cpu-count cpu-percent cpu-period cpu-quota cpu-rt-period cpu-rt-runtime "
    "cpu-shares cpus cpuset-cpus cpuset-mems detach-keys device device-cgroup-rule device-read-bps "
    "device-read-iops device-write-bps device-write-iops dns dns-opt dns-option dns-search "
    "domainname entrypoint env env-file expose gpus group-add health-cmd health-interval "
    "health-retries health-start-interval health-start-period health-timeout hostname "
    "io-maxbandwidth io-maxiops ip ip6 ipc isolation kernel-memory label label-file link "
    "link-local-ip log-driver log-opt mac-address memory memory-reservation memory-swap "
    "memory-swappiness mount name net net-alias network network-alias oom-score-adj pid pids-limit "
    "platform publish pull restart runtime security-opt shm-size stop-signal stop-timeout "
    "storage-opt sysctl tmpfs ulimit user userns uts volume volume-driver volumes-from workdir";

// The next three lists leave out what Docker has too.
constexpr std::string_view podman_switches =
    "env-host http-proxy no-hostname no-hosts passwd read-only-tmpfs replace rmi rootfs tls-verify "
    "unsetenv-all";

constexpr std::string_view podman_value_options =
    "arch authfile cert-dir cgroup-conf cgroups chrootdirs conmon-pidfile creds decryption-key "
    "env-merge gidmap group-entry health-log-destination health-max-log-count health-max-log-size "
    "health-on-failure health-startup-cmd health-startup-interval health-startup-retries "
    "health-startup-success health-startup-timeout hosts-file hostuser image-volume init-ctr "
    "init-path log-level os passwd-entry personality pidfile pod pod-id-file preserve-fd "
    "preserve-fds rdt-class requires retry retry-delay sdnotify seccomp-policy secret "
    "shm-size-systemd subgidname subuidname systemd timeout tz uidmap umask unsetenv variant";

constexpr std::string_view nerdctl_value_options =
    "cosign-certificate-identity cosign-certificate-identity-regexp cosign-certificate-oidc-issuer "
    "cosign-certificate-oidc-issuer-regexp cosign-key init-binary ipfs-address namespace "
    "snapshotter verify";

std::map<std::string_view, OptionKind> index_run_options() {
  std::map<std::string_view, OptionKind> kinds;
  for (const std::string_view list : {docker_switches, podman_switches}) {
    for (const std::string_view name : split(list, ' ')) kinds[name] = OptionKind::is_switch;
  }
  for (const std::string_view list :
       {docker_value_options, podman_value_options, nerdctl_value_options}) {
    for (const std::string_view name : split(list, ' ')) kinds[name] = OptionKind::takes_value;
  }
  return kinds;
}

}  // namespace

OptionKind kind_of_run_option(std::string_view name) {
  static const std::map<std::string_view, OptionKind> kinds = index_run_options();
  const auto found = kinds.find(name);
  return found == kinds.end() ? OptionKind::unknown : found->second;
}

std::string_view long_name_of(char letter) {
  static constexpr auto names = std::to_array<std::pair<char, std::string_view>>({
      {'a', "attach"},
      {'c', "cpu-shares"},
      {'d', "detach"},
      {'e', "env"},
      {'h', "hostname"},
      {'i', "interactive"},
      {'l', "label"},
      {'m', "memory"},
      {'p', "publish"},
      {'P', "publish-all"},
      {'q', "quiet"},
      {'t', "tty"},
      {'u', "user"},
      {'v', "volume"},
      {'w', "workdir"},
  });
  for (const auto& [short_name, long_name] : names) {
    if (short_name == letter) return long_name;
  }
  return "";
}

bool global_option_takes_value(std::string_view option) {
  constexpr std::string_view docker =
      "--config --context -c --host -H --log-level -l --tlscacert --tlscert --tlskey";
  constexpr std::string_view podman =
      "--cdi-spec-dir --cgroup-manager --conmon --connection --events-backend --hooks-dir "
      "--identity --imagestore --module --network-cmd-path --network-config-dir --out --root "
      "--runroot --runtime --runtime-flag --ssh --storage-driver --storage-opt --tls-ca --tls-cert "
      "--tls-details --tls-key --tmpdir --url --volumepath";
  constexpr std::string_view nerdctl =
      "--address -a --bridge-ip --cdi-spec-dirs --cni-netconfpath --cni-path --data-root "
      "--host-gateway-ip --hosts-dir --namespace -n --snapshotter --userns-remap";
  static const auto options = [&] {
    std::set<std::string_view> all;
    for (const std::string_view list : {docker, podman, nerdctl}) {
      for (const std::string_view name : split(list, ' ')) all.insert(name);
    }
    return all;
  }();
  return options.contains(option);
}

}  // namespace mayfly::linter::scripts

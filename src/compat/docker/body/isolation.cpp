#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "compat/docker/body/readers.hpp"
#include "compat/docker/body/table.hpp"

namespace mayfly::compat::docker::body {
namespace {

constexpr std::size_t max_capabilities = 64;
constexpr std::size_t max_security_options = 16;
constexpr std::size_t max_networks = 16;

// These ask for the confinement that Docker has by default, or for more.
constexpr std::string_view harmless_security_options =
    "no-new-privileges no-new-privileges=true no-new-privileges=1 seccomp=builtin "
    "apparmor=docker-default writable-cgroups=false";

constexpr Refused no_shared_namespace{
    "a sandbox shares no namespace with the host or with another container", "Leave it out."};
constexpr Refused no_other_confinement{
    "a sandbox always has mayfly's own system-call filter, profile and masked paths",
    "Leave out each --security-opt but no-new-privileges."};
constexpr Lowered no_docker_network{
    "a sandbox joins no network, and reaches only the hosts in the policy's network.allow"};

// Other names are in the image's /etc/passwd, which mayfly does not read.
bool names_id(std::string_view name, std::uint32_t id) {
  if (name == "root") return id == 0;
  if (is_one_of(name, "nobody nogroup")) return id == nobody_id;
  return parse_whole(name) == id;
}

std::string capability_name_of(std::string_view text) {
  const std::string name = to_upper(text);
  return name.starts_with("CAP_") ? name.substr(4) : name;
}

bool policy_grants(const Draft& draft, const std::string& capability) {
  return std::ranges::count(draft.policy.capabilities, capability) > 0;
}

void read_security_option(const Field& field) {
  std::string option = field.text();
  // Docker still accepts a colon in place of the equals sign.
  const std::size_t colon = option.find(':');
  if (!contains(option, "=") && colon != std::string::npos) option[colon] = '=';

  if (is_one_of(option, "no-new-privileges=false no-new-privileges=0")) {
    lower(field, {"no process in a sandbox can gain privileges"});
  } else if (!is_one_of(option, harmless_security_options)) {
    const Field named = field.named(fmt::format("{} '{}'", field.name(), printable(option, 40)));
    refuse(named, no_other_confinement);
  }
}

void join_network(const Field& field, const std::string& name, Draft& draft) {
  // A name with a colon, such as "container:ID", is another's namespace.
  if (to_lower(name) == "host" || contains(name, ":")) {
    refuse(field, {no_shared_namespace.reason,
                   "Leave out --network, and list the hosts in the policy's network.allow."});
  } else if (name == "none") {
    draft.config.network = false;
  } else if (!is_one_of(name, "default bridge")) {
    lower(field, no_docker_network);
  }
}

void read_endpoints(const Field& field, Draft& draft) {
  static const Table<Draft> table{
      {"IPAMConfig", no_docker_network},
      {"Links", Refused{"a sandbox reaches no other container", "Leave out --link."}},
      {"Aliases", no_docker_network},
      {"MacAddress", no_docker_network},
      {"DriverOpts", no_docker_network},
      {"GwPriority", no_docker_network},
      {"NetworkID", no_docker_network},
      // The engine fills these in, and disregards what a client sends.
      {"EndpointID", Ignored{}},
      {"Gateway", Ignored{}},
      {"IPAddress", Ignored{}},
      {"IPPrefixLen", Ignored{}},
      {"IPv6Gateway", Ignored{}},
      {"GlobalIPv6Address", Ignored{}},
      {"GlobalIPv6PrefixLen", Ignored{}},
      {"DNSNames", Ignored{}},
  };
  for (const auto& [network, settings] : field.entries(max_networks)) {
    join_network(field, network, draft);
    read_members(table, Members(settings), draft);
  }
}

}  // namespace

void read_user(const Field& field, Draft& draft) {
  const std::string wanted = field.text();
  const std::vector<std::string_view> parts = split(wanted, ':');
  const User& user = draft.policy.user;
  const bool same_group = parts.size() == 1 || (parts.size() == 2 && names_id(parts[1], user.gid));
  if (names_id(parts[0], user.uid) && same_group) return;
  field.warn(fmt::format("{} was replaced by {}:{}, the policy's user", quote(wanted), user.uid,
                         user.gid));
}

void read_runtime(const Field& field, Draft& draft) {
  const std::string wanted = field.text();
  const std::vector<std::string>& runtimes = draft.policy.runtimes;
  if (wanted == runtimes.front()) return;
  field.warn(fmt::format("{} has no effect: the policy chooses the runtime ({})", quote(wanted),
                         join(runtimes, ", or else ")));
}

void read_read_only_root(const Field& field, Draft& draft) {
  if (field.flag() && !draft.policy.filesystem.read_only) {
    lower(field, {"the policy's filesystem.read_only is false"});
  }
}

void read_cap_add(const Field& field, Draft& draft) {
  for (const std::string& text : field.texts(max_capabilities)) {
    if (policy_grants(draft, capability_name_of(text))) continue;
    field.refuse(fmt::format("is refused: the policy gives no capability {}", quote(text)),
                 "Leave out --cap-add.");
  }
}

void read_cap_drop(const Field& field, Draft& draft) {
  for (const std::string& text : field.texts(max_capabilities)) {
    const std::string name = capability_name_of(text);
    const bool drops_one =
        name == "ALL" ? !draft.policy.capabilities.empty() : policy_grants(draft, name);
    if (drops_one) lower(field, {"a sandbox has the capabilities that the policy lists"});
  }
}

void read_security_options(const Field& field, Draft& /*draft*/) {
  for (const Field& item : field.items(max_security_options)) read_security_option(item);
}

void read_system_paths(const Field& field, Draft& /*draft*/) {
  // Even an empty list replaces the default one. It is how systempaths=unconfined is sent.
  refuse(field, no_other_confinement);
}

void read_namespace_mode(const Field& field, Draft& /*draft*/) {
  if (field.text() != "private") refuse(field, no_shared_namespace);
}

void read_ipc_mode(const Field& field, Draft& /*draft*/) {
  if (!is_one_of(field.text(), "private shareable none")) refuse(field, no_shared_namespace);
}

void read_isolation(const Field& field, Draft& /*draft*/) {
  if (to_lower(field.text()) != "default") lower(field, {"the policy chooses the runtime"});
}

void read_network_mode(const Field& field, Draft& draft) {
  join_network(field, field.text(), draft);
}

void read_network_disabled(const Field& field, Draft& draft) {
  if (field.flag()) draft.config.network = false;
}

void read_networking_config(const Field& field, Draft& draft) {
  static const Table<Draft> table{{"EndpointsConfig", read_endpoints}};
  read_members(table, Members(field), draft);
}

}  // namespace mayfly::compat::docker::body

#include "lint/rules.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "lint/checks.hpp"

namespace mayfly::linter {
namespace {

using enum Severity;

// A rule's id never changes, so a new rule goes at the end. The columns are the fields of Rule: id,
// name, severity in a policy, severity elsewhere, why, fix, references and check.
constexpr std::array<Rule, 40> table{{
    {"MF000", "invalid-file", error, error,
     "The file cannot be read as what it seems to be, so it cannot be checked in full.",
     "Correct the file.", "", nullptr},
    {"MF001", "privileged", error, error,
     "A privileged container has every capability and device, and can take over the host.",
     "Remove privileged, and add only the capability or device that is needed.", "CIS 5.5, OWASP 3",
     check::privileged},
    {"MF002", "docker-socket", error, error,
     "Whoever can use an engine's socket is root on its host, even through a read-only mount.",
     "Remove the mount; put what needs the engine in a service that runs no untrusted code.",
     "CIS 5.32, OWASP 1", check::docker_socket},
    {"MF003", "system-mount", error, error,
     "The host's system folders hold its secrets, and what it runs as root.",
     "Mount only the file that is needed, read-only, or copy it into the image.", "CIS 5.6",
     check::system_mount},
    {"MF004", "credential-mount", warning, warning,
     "A home or credential folder gives the container its owner's keys.",
     "Remove the mount, and pass one short-lived secret instead.", "", check::credential_mount},
    {"MF005", "host-mount", warning, warning,
     "The container can read, and often change, these files of the host. Inside the project it is "
     "a note.",
     "Use a named volume or a sized tmpfs, or mount it read-only.", "", check::host_mount},
    {"MF006", "device", warning, warning, "A device opens its kernel driver to the container.",
     "Remove it from containers that run untrusted code.", "", check::device},
    {"MF007", "host-namespace", error, error,
     "In a namespace of the host, the container sees and reaches what the host does.",
     "Remove the setting; publish ports in place of the host's network.", "CIS 5.10 and 5.16",
     check::host_namespace},
    {"MF008", "network", note, note,
     "Code with a network can send out what it reads, and call other services.",
     "For untrusted code, use network_mode: none, or an empty network.allow.", "", check::network},
    {"MF009", "wide-allowlist", warning, warning,
     "Anyone can get a name that matches, so the list stops nobody.", "List the hosts themselves.",
     "", check::wide_allowlist},
    {"MF010", "private-allowlist", warning, warning,
     "Services on loopback and private networks often trust whoever reaches them.",
     "List public hosts only.", "", check::private_allowlist},
    {"MF011", "metadata-allowlist", error, error,
     "A cloud's metadata service hands out the node's credentials.", "Remove the entry.", "",
     check::metadata_allowlist},
    {"MF012", "writable-root", error, warning,
     "Code can replace the image's programs, and fill the host's disk.",
     "Set read_only: true, with a sized tmpfs where it must write.", "CIS 5.13, OWASP 8",
     check::writable_root},
    {"MF013", "unsized-tmpfs", warning, warning,
     "A tmpfs with no size may take half of the host's memory.",
     "Give it one, as in /tmp:size=64m.", "", check::unsized_tmpfs},
    {"MF014", "root-user", error, warning,
     "Root in a container is root on the host after an escape. With no user set it is a note.",
     "Set user to nobody, or to another id than 0.", "CIS 4.1, OWASP 2", check::root_user},
    {"MF015", "capabilities-kept", warning, warning,
     "Docker's default capabilities are more than most programs need.", "Set cap_drop: [ALL].",
     "CIS 5.4, OWASP 3", check::capabilities_kept},
    {"MF016", "capability-added", error, warning,
     "Each capability is a part of root's power over the kernel.", "Remove it.", "CIS 5.4, OWASP 3",
     check::capability_added},
    {"MF017", "new-privileges", warning, warning,
     "A setuid program in the image can raise the user to root.",
     "Add no-new-privileges:true to security_opt.", "CIS 5.26, OWASP 4", check::new_privileges},
    {"MF018", "unconfined", warning, warning,
     "Without seccomp, AppArmor, SELinux or masked paths, much more of the kernel is in reach.",
     "Remove the option, or give a profile that allows just what is needed.", "CIS 5.22, OWASP 6",
     check::unconfined},
    {"MF019", "no-memory-limit", warning, warning,
     "One container can take all of the host's memory.",
     "Set mem_limit, or deploy.resources.limits.memory.", "CIS 5.11, OWASP 7",
     check::no_memory_limit},
    {"MF020", "no-cpu-limit", warning, warning, "One container can keep every core busy.",
     "Set cpus, or deploy.resources.limits.cpus.", "OWASP 7", check::no_cpu_limit},
    {"MF021", "no-process-limit", warning, warning, "A fork bomb can use up the host's processes.",
     "Set pids_limit, or deploy.resources.limits.pids.", "CIS 5.29, OWASP 7",
     check::no_process_limit},
    {"MF022", "swap", warning, warning,
     "Swap lets a container pass its memory limit, and slows the whole host.",
     "Set memswap_limit to the memory limit.", "", check::swap},
    {"MF023", "long-timeout", note, note,
     "A run of over a minute holds its slot and its memory that long.",
     "Lower it, if the programs allow.", "", check::long_timeout},
    {"MF024", "shared-kernel", note, note,
     "One bug in the host's kernel is a way out of the container.",
     "For untrusted code, set runtime: runsc.", "", check::shared_kernel},
    {"MF025", "unpinned-image", warning, warning,
     "A name without a digest can come to mean another image. With a version tag it is a note.",
     "Write it as name:tag@sha256:digest.", "", check::unpinned_image},
    {"MF026", "unpinned-package", warning, warning,
     "Each build may get another release, a hijacked one too.", "Write it as name==version.", "",
     check::unpinned_package},
    {"MF027", "secret-in-env", error, warning,
     "The code in the container can read it, and so can whoever reads this file or runs docker "
     "inspect.",
     "Take it out of the file and replace it; give a sandbox no secret.", "", check::secret},
    {"MF028", "conflicting-limits", warning, warning,
     "With these limits together, it cannot start, or is killed where it should get an error.",
     "Raise the one, or lower the other.", "", check::conflicting_limits},
    {"MF029", "waived-limit", warning, warning,
     "On an engine that cannot enforce this limit, the guest runs without it.",
     "Remove the waiver, and enable the cgroup controller.", "", check::waived_limit},
    {"MF030", "looser-than-baseline", error, error,
     "The baseline is the most that a sandbox may be given. No inline ignore lifts this.",
     "Tighten it to the baseline's value.", "", nullptr},
    {"MF031", "bad-ignore", warning, warning,
     "An ignore with no reason, or of an unknown rule, ignores nothing.",
     "Write: # mayfly: ignore RULE -- the reason", "", nullptr},
    {"MF032", "weak-runtime", warning, warning,
     "This runtime is for development and tests, and is not built to hold a stranger's code.",
     "In production, use runsc, firecracker or qemu.", "", check::weak_runtime},
    {"MF033", "wide-image-pattern", warning, warning,
     "A client of the Docker socket can have the host pull and run images that nobody has vetted.",
     "Name the repository, as in python:3.*-slim, or your own account, as in ghcr.io/acme/*.", "",
     check::wide_image_pattern},
    {"MF034", "sensitive-folder", error, error,
     "A client of the Docker socket can hand these files to a guest, and write its changes back. "
     "For a home or credential folder it is a warning.",
     "List a folder that holds only the guests' work, such as /srv/work.", "",
     check::sensitive_folder},
    {"MF035", "published-port", warning, warning,
     "Whoever can reach the host can reach the port. Docker's rules come before those of a "
     "firewall "
     "such as ufw.",
     "Publish it on one address, as in 127.0.0.1:8080:80.", "CIS 5.14", check::published_port},
    {"MF036", "exposed-service", error, error,
     "An engine's API gives root on its host, and a database is seldom fit to face the internet.",
     "Remove the port, as other services reach it without; or publish it on 127.0.0.1.",
     "CIS 5.14, OWASP 1", check::exposed_service},
    {"MF037", "host-program", error, error,
     "A provider is a program that Compose runs on the host, outside any container.",
     "Remove it, or run what it provides as a service.", "", check::host_program},
    {"MF038", "not-checked", warning, warning,
     "Lint did not read this part, so it can hold anything. For a service's env_file it is a note.",
     "Check that part on its own.", "", nullptr},
    {"MF039", "unknown-value", warning, warning,
     "Lint cannot see this value, and it can be one that opens the container to the host.",
     "Write the value out, or give its variable a default.", "", check::unknown_value},
}};

struct MissingSetting {
  decltype(Rule::check) check;
  std::string_view setting;
};

constexpr std::array<MissingSetting, 7> missing_settings{{
    {check::writable_root, "read_only"},
    {check::capabilities_kept, "cap_drop"},
    {check::new_privileges, "no-new-privileges"},
    {check::no_memory_limit, "a memory limit"},
    {check::no_cpu_limit, "a CPU limit"},
    {check::no_process_limit, "a process limit"},
    {check::swap, "a swap limit"},
}};

struct ScriptFix {
  decltype(Rule::check) check;
  std::string_view fix;
};

// The usual fixes of these rules name Compose's keys.
constexpr std::array<ScriptFix, 10> script_fixes{{
    {check::network, "For untrusted code, add --network none, or network_mode='none'."},
    {check::writable_root,
     "Add --read-only, or read_only=True, with a sized tmpfs where it must write."},
    {check::capabilities_kept, "Add --cap-drop ALL, or cap_drop=['ALL']."},
    {check::new_privileges,
     "Add --security-opt no-new-privileges, or security_opt=['no-new-privileges']."},
    {check::no_memory_limit, "Set --memory, or mem_limit."},
    {check::no_cpu_limit, "Set --cpus, or nano_cpus."},
    {check::no_process_limit, "Set --pids-limit, or pids_limit."},
    {check::swap, "Set --memory-swap, or memswap_limit, to the memory limit."},
    {check::shared_kernel, "For untrusted code, add --runtime runsc, or runtime='runsc'."},
    {check::unknown_value, "Write the value out."},
}};

}  // namespace

std::span<const Rule> rules() { return table; }

bool can_be_ignored(const Rule& rule) {
  return rule.check != nullptr || rule.name == unchecked_rule;
}

std::string_view missing_setting(const Rule& rule) {
  const auto* found = std::ranges::find(missing_settings, rule.check, &MissingSetting::check);
  return found == missing_settings.end() ? "" : found->setting;
}

std::string fix_in_script(const Rule& rule) {
  const auto* found = std::ranges::find(script_fixes, rule.check, &ScriptFix::check);
  const std::string fix(found == script_fixes.end() ? rule.fix : found->fix);
  return fix + " " + std::string(socket_advice);
}

const Rule* find_rule(std::string_view id_or_name) {
  const std::string id = to_upper(id_or_name);
  const auto* found = std::ranges::find_if(
      table, [&](const Rule& rule) { return rule.id == id || rule.name == id_or_name; });
  return found == table.end() ? nullptr : found;
}

}  // namespace mayfly::linter

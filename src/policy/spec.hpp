#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "mayfly/policy.hpp"
#include "policy/host_rule.hpp"
#include "policy/yaml.hpp"

namespace mayfly {

using Environment = std::map<std::string, std::string>;

constexpr std::int64_t nano_per_cpu = 1'000'000'000;
constexpr std::uint32_t nobody_id = 65534;
/// Each new thread asks for a stack as large as the main one, so a host must be able to map that.
constexpr Bytes max_stack{gib};
/// The limit on the total size of one run's plots and other results.
constexpr Bytes max_bundles_size{8 * mib};

struct User {
  std::uint32_t uid = nobody_id;
  std::uint32_t gid = nobody_id;
};

struct Limits {
  std::chrono::milliseconds timeout{};
  std::chrono::milliseconds compile_timeout{};
  Bytes memory;
  std::int64_t nano_cpus = 0;
  std::int64_t processes = 0;
  Bytes output;
  Bytes files;
  std::optional<Bytes> stack{};  ///< If it is absent, the language decides.
};

struct Filesystem {
  bool read_only = true;
  Bytes workspace;
  Bytes tmp;
  Bytes shm;
  /// The sizes of more scratch folders, by their paths.
  std::map<std::string, Bytes> scratch{};
};

/// What the clients of a Docker socket may use.
struct DockerSocket {
  std::vector<std::string> images;   ///< Patterns, as policy/image_names.hpp describes them.
  std::vector<std::string> folders;  ///< Absolute and normal paths on the host.
};

struct Network {
  std::vector<HostRule> allow;
  std::int64_t connections = 0;  ///< The limit for one run.
  Bytes bytes;                   ///< The limit for one run, counting both directions.
};

/// The port of the egress proxy on the guest's own loopback interface.
constexpr int proxy_port = 47128;

enum class ScanMode { off, warn, reject };

struct Language {
  std::vector<std::string> images;
  std::string file{};
  std::vector<std::string> compile{};
  std::vector<std::string> run{};
  std::vector<std::string> preload{};
  std::vector<std::string> packages{};
  bool checkpoint = false;

  bool operator==(const Language&) const = default;
};

/// The place where a setting was written.
struct Origin {
  std::string file;
  Position at;
  bool shipped = false;  ///< True if the file is one of mayfly's own policies.
};

/// A policy's settings, valid and with `extends` resolved.
struct PolicySpec {
  std::string name;
  std::vector<std::string> runtimes;
  /// Runtimes that mayfly does not know, and that the policy says have a kernel of their own.
  std::vector<std::string> own_kernel;
  User user;
  Limits limits;
  Filesystem filesystem;
  std::vector<std::string> capabilities;  ///< The names are in upper case, without "CAP_".
  Network network;
  Environment env;
  ScanMode scan = ScanMode::warn;
  std::vector<std::string> scan_allow;
  std::vector<std::string> waive;
  std::map<std::string, Language> languages;
  DockerSocket docker;
  /// The place of each setting, by a key such as "limits.memory" or "capabilities[0]".
  std::map<std::string, Origin> origins;
};

/// Returns a policy's settings, which live as long as any copy of the policy.
const PolicySpec& spec_of(const Policy& policy);
/// Wraps settings in a Policy. It does not check them, so they must be valid.
Policy policy_from(PolicySpec spec);

[[nodiscard]] bool waives(const PolicySpec& spec, std::string_view limit);
[[nodiscard]] std::string_view to_string(ScanMode mode);

/// Lists Linux's capabilities without "CAP_", each at the index of its bit.
[[nodiscard]] const std::vector<std::string>& capability_names();
/// Returns a capability's name in upper case, without "CAP_". The name need not be a known one.
[[nodiscard]] std::string normalize_capability(std::string_view text);

/// Formats each variable as NAME=value.
[[nodiscard]] std::vector<std::string> entries_of(const Environment& env);

/// Returns the variables that every guest of the policy gets. The policy's override mayfly's own.
[[nodiscard]] Environment guest_environment(const PolicySpec& spec);

/// Returns the variables that a sandbox starts with. As under Docker, these are PATH and HOSTNAME,
/// overridden by the image's own `entries`, which have the form NAME=value.
[[nodiscard]] Environment image_environment(const std::vector<std::string>& entries);

/// Tells whether the text is a valid name for an environment variable.
[[nodiscard]] bool is_variable_name(std::string_view name);

}  // namespace mayfly

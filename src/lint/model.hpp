#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/spec.hpp"
#include "policy/yaml.hpp"

namespace mayfly::linter {

constexpr Bytes max_file_size{8 * mib};

struct Place {
  std::string file;
  Position at;
};

/// A value and the place where it is written. A setting that is left out has its container's place.
template <class T>
struct Located {
  T value{};
  Place place;
};

struct Mount {
  std::string source;
  bool read_only = false;
};

struct Tmpfs {
  std::string path;
  std::int64_t size = 0;  ///< A size of 0 is unlimited.
};

struct Variable {
  std::string name;
  std::string value;
};

/// In a Compose value, this text replaces a variable that has no default.
constexpr std::string_view unknown_text = "${?}";
/// A limit has this value if such a variable sets it: there is a limit, but its size is not known.
constexpr std::int64_t unknown_limit = INT64_MAX;

/// Docker's default runtime, and Podman's. They isolate alike, and a policy lists both to work on
/// either engine. These are compared by name, because no trait tells them from other runtimes.
constexpr std::string_view docker_runtime = "runc";
constexpr std::string_view podman_runtime = "crun";

/// A policy, a Compose service and a Docker container are all read into this one form, so that each
/// rule is written once. A limit of 0 or less means that there is no limit.
struct Container {
  /// Starts with Docker's defaults, all placed at `start`.
  explicit Container(const Place& start)
      : privileged{false, start},
        read_only{false, start},
        no_new_privileges{false, start},
        drops_all_capabilities{false, start},
        network{"", start},
        user{"", start},
        memory{0, start},
        memory_and_swap{0, start},
        nano_cpus{0, start},
        processes{0, start},
        shm{64 * mib, start} {}

  std::string subject;                 ///< Every message starts with this, such as "service 'web'".
  std::optional<std::string> service;  ///< Only a Compose service has this name.
  std::optional<PolicySpec> policy;    ///< Only a policy has these settings.

  Located<bool> privileged;
  Located<bool> read_only;
  Located<bool> no_new_privileges;
  Located<bool> drops_all_capabilities;
  Located<std::string> network;  ///< The network mode, such as "none". Empty is the default mode.
  Located<std::string> user;     ///< If this is empty, the image chooses the user.
  Located<std::int64_t> memory;
  /// As in Docker, 0 means twice the memory limit, and -1 means unlimited.
  Located<std::int64_t> memory_and_swap;
  Located<std::int64_t> nano_cpus;
  Located<std::int64_t> processes;
  Located<std::int64_t> shm;
  std::vector<Located<Mount>> host_mounts;
  std::vector<Located<Mount>> volumes;
  std::vector<Located<Tmpfs>> tmpfs;
  std::vector<Located<Variable>> env;
  std::vector<Located<std::string>> devices;
  std::vector<Located<std::string>> host_namespaces;
  std::vector<Located<std::string>> capabilities;
  std::vector<Located<std::string>> unconfined;
  /// There is at least one runtime. An empty name stands for the engine's default.
  std::vector<Located<std::string>> runtimes;
  std::vector<Located<std::string>> images;
};

/// The containers that a file describes, and the problems that were found in reading it.
struct Model {
  std::vector<Container> containers;
  std::vector<Located<Problem>> problems;
};

[[nodiscard]] Model from_policy(const yaml::Node& root, const std::string& file);
/// The root must have a map `services`.
[[nodiscard]] Model from_compose(const yaml::Node& root, const std::string& file);
/// Reads a create body, one inspected container, or a list of them.
[[nodiscard]] Model from_docker(const yaml::Node& root, const std::string& file);

// These take a policy that from_policy has read.

/// Returns where a policy gets its inherited settings: its `extends`, or else the file's start.
[[nodiscard]] Place place_of_inherited(const PolicySpec& policy);
/// Returns where a key is written. A key from a shipped policy gets `place_of_inherited`.
[[nodiscard]] Place place_of(const PolicySpec& policy, const std::string& key);
/// Like place_of, for one item of a list.
[[nodiscard]] Place place_of_item(const PolicySpec& policy, std::string_view key,
                                  std::size_t index);

}  // namespace mayfly::linter

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/spec.hpp"
#include "policy/yaml.hpp"

namespace mayfly::linter {

constexpr Bytes max_file_size{8 * mib};

/// Tells where a value got its text from, if variables were substituted in it.
struct Substitution {
  /// The first of those variables that is set. It is empty if only defaults were used.
  std::string variable;
  /// The file that sets the variable. It is empty for the linter's own environment.
  std::string file;
  Position at;
  bool has_secret = false;  ///< Whether any of the variables, or of their defaults, is a secret.
};

struct Place {
  std::string file;
  Position at;
  std::shared_ptr<const Substitution> substitution{};  ///< It is null for a literal value.
};

/// A value and the place where it is written. A setting that is left out has its container's place.
template <class T>
struct Located {
  T value{};
  Place place;
};

using Text = Located<std::string>;

struct Mount {
  std::string source;  ///< As it is written.
  bool read_only = false;
  std::string target{};
  /// The folder from which a relative source starts, if that is known.
  std::string folder{};
  /// Whether a relative source is known to stay inside the checked folder.
  bool is_inside_project = false;
  /// Whether it is known to leave both that folder and the git work tree that holds its file.
  bool leaves_work_tree = false;
};

/// A port, or a range of ports, that is published on the host.
struct Port {
  std::string address;  ///< The host's address. If it is empty, every interface is used.
  /// The container's first and last port. Both are 0 if they are not known.
  int first = 0;
  int last = 0;
};

/// A right that a service's build or one of its hooks has, whatever the container itself may do.
struct StepRight {
  enum class Kind { privileged, root, host_network };

  std::string step;  ///< Such as "build" or "pre_start hook".
  Kind kind = Kind::privileged;
};

struct Tmpfs {
  std::string path;
  std::int64_t size = 0;  ///< A size of 0 is unlimited.
};

struct Variable {
  std::string name;
  std::string value;
};

/// This text replaces a part of a value that is not known, such as a variable that is not set.
constexpr std::string_view unknown_text = "${?}";
/// A limit has this value if such a part sets it: there is a limit, but its size is not known.
constexpr std::int64_t unknown_limit = INT64_MAX;

/// Docker's default runtime, and Podman's. They isolate alike, and a policy lists both to work on
/// either engine. These are compared by name, because no trait tells them from other runtimes.
constexpr std::string_view docker_runtime = "runc";
constexpr std::string_view podman_runtime = "crun";

/// A policy, a Compose service, a Docker container and a script's `docker run` are all read into
/// this one form, so that each rule is written once. A limit of 0 or less means that there is none.
struct Container {
  /// Starts with Docker's defaults, all placed at `start`.
  explicit Container(const Place& start)
      : place(start),
        privileged{false, start},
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

  Place place;                         ///< Where the container's description starts.
  std::string subject;                 ///< Every message starts with this, such as "service 'web'".
  std::optional<std::string> service;  ///< Only a Compose service has this name.
  std::optional<PolicySpec> policy;    ///< Only a policy has these settings.
  std::string name_in_script;          ///< The name that a script gives the container, if any.
  /// Whether a script starts the container. mayfly's Docker socket can then be the fix.
  bool is_started_by_script = false;
  /// Whether settings can be added that the linter does not see, so that none is known to be
  /// absent.
  bool is_incomplete = false;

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
  std::vector<Located<Port>> ports;
  std::vector<Located<StepRight>> step_rights;
  /// The programs that Compose runs on the host in place of a container.
  std::vector<Text> host_programs;
  /// The settings whose values are not known. Each is a phrase such as "its 'privileged' setting".
  std::vector<Text> unknown_settings;
};

/// A part of a project or a script that the linter did not read.
struct Unchecked {
  std::string message;
  std::string fix;
  /// Whether it can hold containers or their settings. If not, it holds only variables for one.
  bool may_hold_settings = true;
};

/// The containers that a file or a project describes, and what went wrong in reading it.
struct Model {
  std::vector<Container> containers;
  std::vector<Located<Problem>> problems;
  std::vector<Located<Unchecked>> unchecked;
  /// The files that were merged into a Compose project, whether listed or included.
  std::vector<std::string> merged_files;
};

[[nodiscard]] Model from_policy(const yaml::Node& root, const std::string& file);
/// Each document is a create body, one inspected container, or a list of them.
[[nodiscard]] Model from_docker(const std::vector<yaml::NodePtr>& documents,
                                const std::string& file);
/// Finds the `docker run` and `docker create` commands in a shell script's UTF-8 text.
[[nodiscard]] Model from_shell(std::string_view text, const std::string& file);
/// Finds docker-py's `containers.run` and `containers.create` calls in Python's UTF-8 text.
[[nodiscard]] Model from_python(std::string_view text, const std::string& file);

// These take a policy that from_policy has read.

/// Returns where a policy gets its inherited settings: its `extends`, or else the file's start.
[[nodiscard]] Place place_of_inherited(const PolicySpec& policy);
/// Returns where a key is written. A key from a shipped policy gets `place_of_inherited`.
[[nodiscard]] Place place_of(const PolicySpec& policy, const std::string& key);
/// Like place_of, for one item of a list.
[[nodiscard]] Place place_of_item(const PolicySpec& policy, std::string_view key,
                                  std::size_t index);

}  // namespace mayfly::linter

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/spec.hpp"
#include "policy/yaml.hpp"

namespace mayfly::linter {

constexpr Bytes max_file_size{8 * mib};

struct Place {
  std::string file;
  Position at;
};

/// A value and where it is written; for one that is left out, where its container starts.
template <class T>
struct Set {
  T value{};
  Place place;
};

struct Mount {
  std::string source;
  bool read_only = false;
};

struct Tmpfs {
  std::string path;
  std::int64_t size = 0;  ///< 0 is unlimited.
};

struct Variable {
  std::string name;
  std::string value;
};

/// Stands in a Compose value for a variable that has no default.
constexpr std::string_view unknown = "${?}";
/// A limit that is set, by such a variable.
constexpr std::int64_t unknown_limit = INT64_MAX;

/// What every kind of file becomes, so that each rule is written once. A limit of 0 is none.
struct Container {
  explicit Container(const Place& start)
      : privileged{false, start},
        read_only{false, start},
        no_new_privileges{false, start},
        drops_all{false, start},
        network{"", start},
        user{"", start},
        memory{0, start},
        memory_and_swap{0, start},
        nano_cpus{0, start},
        processes{0, start},
        shm{64 * mib, start} {}

  std::string subject;  ///< Such as "service 'web'".
  std::optional<std::string> service;
  std::optional<PolicySpec> policy;

  Set<bool> privileged;
  Set<bool> read_only;
  Set<bool> no_new_privileges;
  Set<bool> drops_all;
  Set<std::string> network;  ///< "none", or a mode; empty is the default one.
  Set<std::string> user;     ///< Empty is the image's.
  Set<std::int64_t> memory;
  Set<std::int64_t> memory_and_swap;  ///< As in Docker: 0 is twice the memory, and -1 unlimited.
  Set<std::int64_t> nano_cpus;
  Set<std::int64_t> processes;
  Set<std::int64_t> shm;
  std::vector<Set<Mount>> host_mounts;
  std::vector<Set<Mount>> volumes;
  std::vector<Set<Tmpfs>> tmpfs;
  std::vector<Set<Variable>> env;
  std::vector<Set<std::string>> devices;
  std::vector<Set<std::string>> host_namespaces;
  std::vector<Set<std::string>> capabilities;
  std::vector<Set<std::string>> unconfined;
  std::vector<Set<std::string>> runtimes;
  std::vector<Set<std::string>> images;
};

/// What a file holds, and what is wrong with its form.
struct Model {
  std::vector<Container> containers;
  std::vector<Set<Problem>> problems;
};

[[nodiscard]] Model from_policy(const yaml::Node& root, const std::string& file);
[[nodiscard]] Model from_compose(const yaml::Node& root, const std::string& file);
/// A create body, one inspected container, or a list of them.
[[nodiscard]] Model from_docker(const yaml::Node& root, const std::string& file);

/// Where a policy's key is written. For one from a shipped policy, where the file starts to
/// inherit.
[[nodiscard]] Place place_of(const PolicySpec& policy, const std::string& key);

}  // namespace mayfly::linter

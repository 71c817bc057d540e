#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

/// What a client may choose about a container. These values have been checked against a policy.
/// Every path in the sandbox is absolute and normalised.
namespace mayfly::container {

/// A host folder or file that is copied into the sandbox.
struct Bind {
  std::string source;  ///< The path on the host, as the client wrote it.
  std::string target;
  bool writable = false;
  std::string field{};  ///< Where the client's request has it, for messages.
};

/// A writable folder that a client wants: a tmpfs or an anonymous volume.
struct WantedFolder {
  std::string path;
  std::optional<Bytes> size{};
};

/// A limit of setrlimit that is lower than the sandbox's own.
struct ResourceLimit {
  int resource = 0;  ///< Such as RLIMIT_CPU.
  std::int64_t soft = 0;
  std::int64_t hard = 0;
};

struct TerminalSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
};

/// The settings that a container's main process and an exec both have.
struct ProcessConfig {
  std::vector<std::string> command{};
  std::vector<std::string> env{};  ///< Each entry is NAME=value.
  std::string directory{};         ///< Empty means the image's, or for an exec the container's.
  bool terminal = false;
  TerminalSize terminal_size{};
  bool attach_stdin = false;
  bool attach_stdout = false;
  bool attach_stderr = false;
  /// One sentence for each request that was lowered to the policy's value, or has no effect.
  std::vector<std::string> warnings{};
};

struct Config {
  std::string image{};  ///< A name or an id, as the client wrote it.
  /// If this is absent, the image's applies. An empty list clears the image's.
  std::optional<std::vector<std::string>> entrypoint{};
  ProcessConfig process{};
  bool open_stdin = false;
  bool stdin_once = false;  ///< The end of the first attached client's input closes stdin.
  std::map<std::string, std::string> labels{};
  bool auto_remove = false;
  std::optional<int> stop_signal{};  ///< If this is absent, the image's applies, or SIGTERM.
  std::optional<std::chrono::seconds> stop_timeout{};
  bool serves_logs = true;  ///< It is false for the log driver "none".

  // These five are the policy's own values, unless the client asked for less.
  Bytes memory{};
  std::int64_t nano_cpus = 0;
  std::int64_t processes = 0;
  Bytes shm{};
  bool network = false;  ///< Whether the policy's allowlist is open.

  std::vector<ResourceLimit> resource_limits{};
  std::vector<WantedFolder> folders{};
  std::vector<Bind> binds{};
};

}  // namespace mayfly::container

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

/// The payloads of frames. Each message lists its fields once, for both directions.
namespace mayfly::wire {

using Number = std::int64_t;
using Texts = std::vector<std::string>;

constexpr Number unlimited = INT64_MAX;

/// What the supervisor finds around it, before any code arrives.
struct Hello {
  Number uid = 0;
  Number gid = 0;
  Number capabilities = 0;  ///< Every bit of the permitted and bounding sets.
  bool no_new_privileges = false;
  bool read_only_root = false;
  bool seccomp = false;
  bool gvisor = false;
  bool localhost = false;  ///< Loopback is up, and the name resolves.
  Texts interfaces;
  /// What the runtime really applied: `unlimited` where there is no limit, or none can be seen.
  Number memory_limit = 0;
  Number swap_limit = 0;
  /// Those of a shared kernel's /proc that are not masked, or not read-only.
  Texts exposed_paths{};
  auto fields() {
    return std::tie(uid, gid, capabilities, no_new_privileges, read_only_root, seccomp, gvisor,
                    localhost, interfaces, memory_limit, swap_limit, exposed_paths);
  }
};

/// A Python interpreter waits for its code.
struct Ready {
  Number memory = 0;
  bool lacks_bytecode = false;  ///< Its standard library is compiled anew at each import.
  auto fields() { return std::tie(memory, lacks_bytecode); }
};

struct Spawn {
  Texts argv;
  Texts env;          ///< NAME=value, over the supervisor's own.
  bool hold = false;  ///< A Python interpreter that waits in the bootstrap until Begin.
  Texts preload;
  std::string directory{};  ///< Empty for the workspace.
  /// The program of the next step, unless this one makes it. It is looked for now, since the host
  /// believes no fault once the guest's code may have run.
  std::string next_program{};
  auto fields() { return std::tie(argv, env, hold, preload, directory, next_program); }
};

/// The sandbox becomes a session's: from now on a program's end leaves other processes alive.
struct Keep {
  Number seconds = 0;
  bool kernel = false;  ///< The next program is the kernel, the Python that runs cells.
  auto fields() { return std::tie(seconds, kernel); }
};

/// Runs the code that came before it in the kernel.
struct Cell {
  std::string context;
  std::string directory;
  Texts args;
  Texts env;
  Texts forget;       ///< Contexts to drop first.
  Texts session_env;  ///< The same each time; only the first cell's is applied.
  auto fields() { return std::tie(context, directory, args, env, forget, session_env); }
};

/// One thing to do with a session's files.
struct Access {
  enum Kind : Number { nothing, get, list, remove, make_folder, move };
  Number kind = nothing;
  std::string path{};
  std::string target{};  ///< For move.
  Number limit = 0;      ///< Bytes for get, levels for list.
  auto fields() { return std::tie(kind, path, target, limit); }
};

struct Entry {
  std::string path;
  Number size = 0;
  Number mode = 0;
  Number modified_seconds = 0;
  auto fields() { return std::tie(path, size, mode, modified_seconds); }
};

/// The workspace is complete: what changes from now on is the run's, and is returned at its exit.
struct Begin {
  Texts args;  ///< For an interpreter that waits.
  std::string code_file;
  Number file_limit = 0;
  Number deadline_seconds = 0;
  Number cpu_micros = 0;  ///< The program is killed past this; 0 for no limit.
  auto fields() { return std::tie(args, code_file, file_limit, deadline_seconds, cpu_micros); }
};

struct FileHeader {
  std::string path;
  Number size = 0;
  bool temporary = false;  ///< A session's code file, which gives way again after its run.
  auto fields() { return std::tie(path, size, temporary); }
};

struct Omitted {
  std::string path;
  Number size = 0;
  std::string reason;
  auto fields() { return std::tie(path, size, reason); }
};

struct Count {
  Number count = 0;
  auto fields() { return std::tie(count); }
};

struct Exit {
  Number code = 0;
  Number signal = 0;
  Number cpu_micros = 0;
  Number peak_memory = 0;
  bool memory_kill = false;  ///< As far as the sandbox can see its own cgroup.
  bool kernel_ended = false;
  auto fields() {
    return std::tie(code, signal, cpu_micros, peak_memory, memory_kill, kernel_ended);
  }
};

/// The supervisor could not start a program, or reach a file.
struct Fault {
  bool spawning = false;
  std::string name;
  Number error = 0;
  auto fields() { return std::tie(spawning, name, error); }
};

void put(std::string& out, Number value);
void put(std::string& out, bool value);
void put(std::string& out, const std::string& value);
void put(std::string& out, const Texts& value);
[[nodiscard]] bool take(std::string_view& in, Number& value);
[[nodiscard]] bool take(std::string_view& in, bool& value);
[[nodiscard]] bool take(std::string_view& in, std::string& value);
[[nodiscard]] bool take(std::string_view& in, Texts& value);

template <class Message>
[[nodiscard]] std::string encode(Message message) {
  std::string out;
  std::apply([&](const auto&... field) { (put(out, field), ...); }, message.fields());
  return out;
}

/// None if the payload is malformed. No number in a message is negative.
template <class Message>
[[nodiscard]] std::optional<Message> decode(std::string_view payload) {
  Message message;
  const bool read =
      std::apply([&](auto&... field) { return (take(payload, field) && ...); }, message.fields());
  return read && payload.empty() ? std::optional(std::move(message)) : std::nullopt;
}

}  // namespace mayfly::wire

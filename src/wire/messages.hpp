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
using Numbers = std::vector<Number>;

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
  /// A reset cannot find POSIX message queues here. From the first reset on, none can be made.
  bool hides_message_queues = false;
  /// Under `runtime: fork`: what the forked interpreter does not have in common with the
  /// supervisor.
  Texts fork_differences{};
  auto fields() {
    return std::tie(uid, gid, capabilities, no_new_privileges, read_only_root, seccomp, gvisor,
                    localhost, interfaces, memory_limit, swap_limit, exposed_paths,
                    hides_message_queues, fork_differences);
  }
};

/// A Python interpreter waits for its code, or a session's kernel for its first cell.
struct Ready {
  Number memory = 0;
  bool lacks_bytecode = false;  ///< Its standard library is compiled anew at each import.
  auto fields() { return std::tie(memory, lacks_bytecode); }
};

/// Says that a process's files are in place, and how the supervisor is to treat the process. The
/// guest's code never runs before this.
struct Begin {
  Texts args{};  ///< The arguments for a Python that waits in the bootstrap.
  /// Past this much CPU time a program is killed, and a cell gets `cpu_limit`. 0 is no limit.
  Number cpu_micros = 0;
  /// When the process ends, every other one is killed, and what they used counts as its own.
  bool ends_all = false;
  bool takes_reports = false;   ///< Python's results and exceptions belong to this process.
  bool becomes_kernel = false;  ///< The process is the Python that runs a session's cells.
  /// The files that change in the workspace from now on are sent after the process's exit.
  bool returns_changes = false;
  Number changes_limit = 0;  ///< The most bytes that those files may have together.
  /// If false, signals other than SIGKILL go to the process alone, and not to its group.
  bool signals_group = true;
  /// With `becomes_kernel`: the Python runs no code itself, but forks for each `fork` frame.
  bool becomes_template = false;
  /// If set, stdin is this file and not a pipe. It is removed once it is open.
  std::string stdin_file{};
  bool offers_tools = false;  ///< The tool calls that come while it runs belong to this process.
  Texts dropped_node_contexts{};  ///< The Node.js of each of these contexts is killed first.
  bool reports_pid = false;       ///< A `pid` frame follows once the program has started.
  auto fields() {
    return std::tie(args, cpu_micros, ends_all, takes_reports, becomes_kernel, returns_changes,
                    changes_limit, signals_group, becomes_template, stdin_file, offers_tools,
                    dropped_node_contexts, reports_pid);
  }
};

struct TerminalSize {
  Number rows = 0;
  Number columns = 0;
  auto fields() { return std::tie(rows, columns); }
};

/// Starts a program.
struct Spawn {
  Texts argv;
  Texts env{};              ///< Each entry is NAME=value. They override the supervisor's own.
  std::string directory{};  ///< Empty means the workspace.
  /// The program is a Python that waits in the bootstrap until its Begin has come.
  bool uses_bootstrap = false;
  Texts preload{};
  /// Look for the program first. If it is missing, the answer is a fault and nothing starts.
  bool check_first = false;
  /// A program that a later step needs. It is looked for too, unless the guest could create it.
  std::string next_program{};
  /// The program is looked for on the PATH in `env`, if that has one.
  bool searches_own_path = false;
  /// Its three standard streams are one terminal, whose output comes as stdout.
  bool has_terminal = false;
  TerminalSize terminal_size{};
  /// Each three numbers are a resource of setrlimit, its soft limit and its hard limit.
  Numbers resource_limits{};
  bool is_node = false;  ///< The program is Node.js, and loads node/bootstrap.js first.
  /// If set, the process is a cell in this context's Node.js, and the `code` frames describe it.
  /// The program is that Node.js, which is started unless it is running.
  std::string node_context{};
  auto fields() {
    return std::tie(argv, env, directory, uses_bootstrap, preload, check_first, next_program,
                    searches_own_path, has_terminal, terminal_size.rows, terminal_size.columns,
                    resource_limits, is_node, node_context);
  }
};

/// Runs the code of the preceding `code` frames in the session's kernel.
struct Cell {
  std::string context{};
  std::string directory{};
  Texts args{};
  Texts env{};
  Texts dropped_contexts{};  ///< The contexts to drop first.
  Texts session_env{};       ///< It is the same for each cell, and only the first cell applies it.
  bool has_tools = false;
  auto fields() {
    return std::tie(context, directory, args, env, dropped_contexts, session_env, has_tools);
  }
};

/// A file request.
struct Access {
  enum Kind : Number {
    put,  ///< Only confirms that the files which came before it are written.
    get,
    list,
    remove,
    make_folder,
    move,
    /// Like `list`, with the caches and with each entry's details. With 0 levels, a link is not
    /// followed. With more, the path must lead to a folder.
    describe,
    /// Starts a watcher, which has this request's id and lasts until the `forget` of that id.
    watch,
    get_events,    ///< Takes a watcher's oldest events, up to `limit` bytes of them.
    await_events,  ///< Is answered once the watcher has events or has failed, and takes none.
    get_tree,      ///< Sends all that is below a folder, with paths relative to it.
    /// Kills every process but a template, and empties the scratch folders. It fails with EBUSY if
    /// an IPC object is left.
    reset,
    /// Sends what has changed in the workspace since the last such request. After an answer with
    /// wire::max_files entries, the next request gets the next part.
    get_news,
    /// Like `put`, and takes the workspace as it then is for what the host already has.
    restore,
    /// Stops every process, and refuses to write files or start programs until `thaw`.
    freeze,
    /// Like `get_tree` with the caches, in a frozen sandbox. After an answer with wire::max_files
    /// entries, the next request gets the next part.
    get_part,
    thaw,
    get_usage,  ///< The whole answer is one `usage` frame.
  };
  Number kind = put;
  std::string path{};
  std::string target{};  ///< Where `move` moves to.
  Number limit = 0;      ///< The levels for `list`, and the most that another kind may return.
  bool includes_caches = false;    ///< If false, `get_tree` leaves `__pycache__` out.
  bool is_recursive = false;       ///< `watch` also watches every folder below the path.
  bool describes_entries = false;  ///< The events of this `watch` have their entries' details.
  Number watcher = 0;              ///< The id for `get_events` and `await_events`.
  auto fields() {
    return std::tie(kind, path, target, limit, includes_caches, is_recursive, describes_entries,
                    watcher);
  }
};

/// One line of a listing.
struct Entry {
  std::string path;
  Number size = 0;
  Number mode = 0;
  Number modified_seconds = 0;
  // The rest are the details, which `list` leaves out.
  std::string link_target{};  ///< Where a link leads in the end. Empty if it leads nowhere.
  Number target_mode = 0;     ///< The mode of what is there.
  Texts metadata{};           ///< See wire/metadata.hpp.
  auto fields() {
    return std::tie(path, size, mode, modified_seconds, link_target, target_mode, metadata);
  }
};

/// A change that a watcher has seen.
struct FileEvent {
  enum Kind : Number { created, written, removed, renamed, attributes_changed };
  Number kind = created;
  /// Its path is relative to the watched folder, which itself is ".". Its mode is 0 unless the
  /// entry is described.
  Entry entry{};
  auto fields() { return std::tuple_cat(std::tie(kind), entry.fields()); }
};

/// Announces a file. Its `size` bytes follow in `file_data` frames.
struct FileHeader {
  /// How the supervisor writes a file that the host sends.
  enum Placement : Number {
    direct,     ///< In place, which is quickest.
    atomic,     ///< A file of that name stays as it is until the new one is whole.
    temporary,  ///< Like `atomic`, and `withdraw` brings the earlier file back.
    existing,   ///< Nothing is written. The entry that is there gets the exact mode and time.
  };
  std::string path;
  Number size = 0;
  Number placement = direct;
  /// The type and permissions, as in st_mode. 0 means a regular file with the usual permissions.
  Number mode = 0;
  std::string link_target{};    ///< It is set for a symbolic link.
  Number modified_seconds = 0;  ///< A regular file that arrives with 0 gets the present time.
  Texts metadata{};             ///< See wire/metadata.hpp.
  auto fields() {
    return std::tie(path, size, placement, mode, link_target, modified_seconds, metadata);
  }
};

/// A file that is not sent.
struct Omitted {
  std::string path;
  Number size = 0;
  std::string reason;
  auto fields() { return std::tie(path, size, reason); }
};

/// How full the scratch folders are, all together.
struct Usage {
  Number disk_used = 0;
  auto fields() { return std::tie(disk_used); }
};

/// The host's answer to one tool call, which the supervisor passes on to the caller as it is.
struct ToolAnswer {
  Number connection = 0;  ///< The number that came with the call.
  std::string json;
  auto fields() { return std::tie(connection, json); }
};

struct Count {
  Number count = 0;
  auto fields() { return std::tie(count); }
};

/// How a process ended, and what it used.
struct Exit {
  Number code = 0;
  Number signal = 0;
  Number cpu_micros = 0;
  Number peak_memory = 0;
  /// The sandbox's cgroup counts a kill for memory. Not every sandbox can see its cgroup.
  bool memory_kill = false;
  auto fields() { return std::tie(code, signal, cpu_micros, peak_memory, memory_kill); }
};

/// What a kernel tells the supervisor after a cell, and a template after its child has ended.
struct CellEnd {
  Exit exit;
  bool left_processes = false;  ///< The child has left others behind, and so the template exits.
  auto fields() {
    return std::tie(exit.code, exit.signal, exit.cpu_micros, exit.peak_memory, left_processes);
  }
};

/// The supervisor could not start a program, or could not reach a file.
struct Fault {
  bool is_program = false;
  std::string name;
  Number error = 0;  ///< An errno.
  auto fields() { return std::tie(is_program, name, error); }
};

/// These append a field's encoding.
void put(std::string& out, Number value);
void put(std::string& out, bool value);
void put(std::string& out, const std::string& value);
void put(std::string& out, const Texts& value);
void put(std::string& out, const Numbers& value);
/// These read a field from the front of `in`, and return false if it is malformed.
[[nodiscard]] bool take(std::string_view& in, Number& value);
[[nodiscard]] bool take(std::string_view& in, bool& value);
[[nodiscard]] bool take(std::string_view& in, std::string& value);
[[nodiscard]] bool take(std::string_view& in, Texts& value);
[[nodiscard]] bool take(std::string_view& in, Numbers& value);

template <class Message>
[[nodiscard]] std::string encode(Message message) {
  std::string out;
  std::apply([&](const auto&... field) { (put(out, field), ...); }, message.fields());
  return out;
}

/// Gives nothing if the payload is malformed. No number in a message is negative.
template <class Message>
[[nodiscard]] std::optional<Message> decode(std::string_view payload) {
  Message message;
  const bool read =
      std::apply([&](auto&... field) { return (take(payload, field) && ...); }, message.fields());
  return read && payload.empty() ? std::optional(std::move(message)) : std::nullopt;
}

}  // namespace mayfly::wire

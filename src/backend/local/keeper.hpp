#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "backend/common/cache.hpp"
#include "backend/local/streams.hpp"
#include "wire/keeper_protocol.hpp"

namespace mayfly::local {

/// Writes the programs that this library embeds into a folder of the cache, unless they are there.
/// The folder has `keeper`, and in "layer/.mayfly" the supervisor and its bootstraps.
[[nodiscard]] Expected<cache::LockedFolder> install_programs();

/// A keeper process, which owns a sandbox's folder and removes the sandbox; see keeper/main.cpp.
/// One thread may use this object at a time.
class Keeper {
 public:
  /// The folder must have its leftovers file. `streams` gets the other ends of the keeper's own.
  [[nodiscard]] static Expected<std::unique_ptr<Keeper>> spawn(
      const cache::LockedFolder& programs, const cache::LockedFolder& folder, Streams& streams,
      ErrorStream errors = ErrorStream::socket);
  /// Makes a sandbox's folder of that name, with the leftovers file, and spawns its keeper.
  [[nodiscard]] static Expected<std::unique_ptr<Keeper>> spawn_in_new_folder(
      const cache::LockedFolder& programs, const std::string& name, wire::Leftovers leftovers,
      Streams& streams, ErrorStream errors = ErrorStream::socket);
  ~Keeper() { std::ignore = finish(); }
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Has the keeper start the runtime. A failure shows as a line on the error stream, and the
  /// output's end.
  void start(const wire::Start& order);
  /// Says that the leftovers' commands are not needed.
  void skip_commands();
  /// Has the sandbox removed, and waits. Returns false if something is left.
  [[nodiscard]] bool finish();

 private:
  Keeper(pid_t pid, Fd lifeline, std::string folder)
      : pid_(pid), lifeline_(std::move(lifeline)), folder_(std::move(folder)) {}

  pid_t pid_;
  Fd lifeline_;
  std::string folder_;
};

/// Removes the sandboxes whose mayfly and keeper are both gone. Returns their names.
[[nodiscard]] Expected<std::vector<std::string>> sweep_sandboxes();

}  // namespace mayfly::local

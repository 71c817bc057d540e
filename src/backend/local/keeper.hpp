#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "backend/common/cache.hpp"
#include "wire/keeper_protocol.hpp"

namespace mayfly::local {

/// The host's ends of a sandbox's standard streams. None of them blocks.
struct Streams {
  Fd output;
  Fd input;  ///< Not set if `output` is a socket, which goes both ways.
  Fd errors;
};

/// Writes the programs that this library embeds into a folder of the cache, unless they are there.
/// The folder has `keeper`, and in "layer/.mayfly" the supervisor and its bootstraps.
[[nodiscard]] Expected<cache::LockedFolder> install_programs();

/// A keeper process, which owns a sandbox's folder and removes the sandbox; see keeper/main.cpp.
/// One thread may use this object at a time.
class Keeper {
 public:
  /// The folder must have its leftovers file. `streams` gets the other ends of the keeper's own.
  [[nodiscard]] static Expected<std::unique_ptr<Keeper>> spawn(const cache::LockedFolder& programs,
                                                               const cache::LockedFolder& folder,
                                                               Streams& streams);
  ~Keeper() { std::ignore = finish(); }
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  /// Has the keeper start the runtime. A failure shows as a line on the error stream, and the
  /// output's end.
  void start(const wire::Start& order);
  /// Says that the leftovers' commands are not needed.
  void skip_commands();
  /// Has the sandbox removed, and waits. Returns false if something is left.
  [[nodiscard]] bool finish();

 private:
  Keeper(pid_t pid, Fd lifeline) : pid_(pid), lifeline_(std::move(lifeline)) {}

  pid_t pid_;
  Fd lifeline_;
};

/// Removes the sandboxes whose mayfly and keeper are both gone. Returns their names.
[[nodiscard]] Expected<std::vector<std::string>> sweep_sandboxes();

}  // namespace mayfly::local

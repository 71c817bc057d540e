#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "sandbox/sandbox.hpp"

namespace mayfly {

/// The host's copy of all of a sandbox's scratch folders but /dev/shm, from which another sandbox
/// of the same policy can go on. It does not change once it is taken.
class ScratchCopy {
 public:
  /// Copies a frozen sandbox's files. It fails with "pause_refused" unless it can copy them all
  /// within `room` bytes of the host's memory. Only pipes and sockets are left out.
  [[nodiscard]] static Expected<ScratchCopy> take(Sandbox& sandbox, Bytes room,
                                                  const std::stop_token& stop);

  /// Puts the files into a new sandbox, with their modes and times.
  [[nodiscard]] Expected<void> restore(Sandbox& sandbox, const std::stop_token& stop) const;

  /// About how much of the host's memory it takes.
  [[nodiscard]] Bytes size() const { return size_; }
  [[nodiscard]] std::size_t entries() const { return snapshot_.files.size(); }
  [[nodiscard]] std::size_t pipes_and_sockets() const { return pipes_and_sockets_; }

 private:
  /// What the copying may take of the host.
  struct Bounds {
    Bytes room;
    Bytes content;  ///< What the scratch folders can hold together.
    Deadline deadline;
  };

  [[nodiscard]] Expected<void> add_folder(Sandbox& sandbox, const std::string& folder,
                                          const Bounds& bounds, const std::stop_token& stop);
  [[nodiscard]] Expected<void> check_fits_again(const Mounts& mounts) const;

  Snapshot snapshot_;  // Its paths are absolute.
  Bytes size_;
  Bytes content_size_;
  std::size_t pipes_and_sockets_ = 0;
};

}  // namespace mayfly

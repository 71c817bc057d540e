#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "backend/backend.hpp"
#include "backend/local/keeper.hpp"

namespace mayfly::oci {

/// gVisor's saved state of a sandbox whose Python has imported its `preload`, and that has seen no
/// code. A keeper owns its folder, so it is removed with this object or when mayfly dies.
class Checkpoint {
 public:
  /// Waits until the sandbox is ready, and saves it, which ends it. The sandbox must have been
  /// launched with Confinement::awaits_restore. `runsc` is the runtime's path.
  [[nodiscard]] static Expected<std::shared_ptr<Checkpoint>> save(
      Lease& sandbox, const std::string& runsc, const cache::LockedFolder& programs,
      const std::stop_token& stop);

  [[nodiscard]] std::string folder() const { return keeper_->folder() + "/checkpoint"; }
  /// It is false once someone else has removed the files.
  [[nodiscard]] bool is_usable() const;

 private:
  std::unique_ptr<local::Keeper> keeper_;
};

}  // namespace mayfly::oci

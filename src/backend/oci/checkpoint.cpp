#include "backend/oci/checkpoint.hpp"

#include <poll.h>
#include <unistd.h>

#include <tuple>
#include <utility>

#include "backend/common/start_failure.hpp"
#include "backend/local/process.hpp"
#include "base/crypto.hpp"

namespace mayfly::oci {
namespace {

constexpr int check_interval_ms = 20;

Expected<void> wait_until_ready(Lease& sandbox, const std::stop_token& stop) {
  const char* const subject = "the interpreter";
  const Deadline deadline = Clock::now() + startup_limit;
  std::string answer;
  while (Clock::now() < deadline) {
    if (stop.stop_requested()) return cancelled();
    // Reading what the imports print keeps them from blocking, and the lease keeps the end of it.
    std::ignore = sandbox.diagnostics();
    const bool is_open = sandbox.read(answer);
    if (!answer.empty()) return {};
    if (!is_open) return ended_early(sandbox, subject, [&] { return sandbox.diagnostics(); });
    pollfd readable{sandbox.fd(), POLLIN, 0};
    poll(&readable, 1, check_interval_ms);
  }
  return came_up_too_late(subject);
}

}  // namespace

Expected<std::shared_ptr<Checkpoint>> Checkpoint::save(Lease& sandbox, const std::string& runsc,
                                                       const cache::LockedFolder& programs,
                                                       const std::stop_token& stop) {
  const auto ready = wait_until_ready(sandbox, stop);
  if (!ready) return failure(ready);
  const auto sandboxes = cache::folder("sandboxes");
  if (!sandboxes) return failure(sandboxes);

  wire::Leftovers nothing_else;
  nothing_else.lifetime_seconds = wire::as_long_as_mayfly;
  local::Streams unused;
  auto keeper =
      local::Keeper::spawn_in_new_folder(programs, "mayfly-" + random_hex(8), nothing_else, unused);
  if (!keeper) return failure(keeper);
  auto checkpoint = std::make_shared<Checkpoint>();
  checkpoint->keeper_ = std::move(*keeper);

  const std::string state_folder = *sandboxes + "/" + sandbox.id();
  const auto saved =
      local::run_tool({runsc, "--root", state_folder, "checkpoint", "--compression=none",
                       "--image-path", checkpoint->folder(), sandbox.id()});
  if (saved) return checkpoint;
  return fail("start_failed", "gVisor cannot save a checkpoint: " + saved.error().message,
              "Use gVisor 20240729 or later, and check the room on the cache's disk. Or take "
              "`checkpoint` out of the policy.");
}

bool Checkpoint::is_usable() const { return access(folder().c_str(), F_OK) == 0; }

}  // namespace mayfly::oci

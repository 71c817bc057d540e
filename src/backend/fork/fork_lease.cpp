#include "backend/fork/fork_lease.hpp"

#include <poll.h>
#include <unistd.h>

#include <filesystem>
#include <utility>
#include <vector>

#include "backend/common/confinement.hpp"
#include "backend/common/start_failure.hpp"
#include "base/crypto.hpp"
#include "base/text.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::forking {
namespace {

constexpr auto first_frame_limit = 20s;
// A sandbox that is killed in the middle of a fork takes the template with it, and so would hold up
// other callers. A stop request is therefore looked at only this often, which no fork lasts.
constexpr auto stop_check_interval = 1s;

wire::Placement placement_of(const images::CachedImage& image, const local::Cgroups& cgroups,
                             const std::string& name, const local::CgroupLimits& limits) {
  const std::filesystem::path root = image.root();
  wire::Placement placement;
  placement.image_root = root.parent_path().filename() / root.filename();
  for (auto& [path, value] : cgroups.settings(name, limits)) {
    placement.cgroup_files.push_back(std::move(path));
    placement.cgroup_values.push_back(std::move(value));
  }
  placement.join_files = cgroups.join_files(name);
  return placement;
}

}  // namespace

ForkLease::ForkLease(std::shared_ptr<Starter> starter, local::Launch launch,
                     const std::string& name_prefix)
    : LocalLease(name_prefix + random_hex(8), starter->cgroups(), std::move(launch)),
      starter_(std::move(starter)) {}

// Closing would not end the stream if the program has forked, since the child has a copy.
ForkLease::~ForkLease() { shutdown(streams().errors.get(), SHUT_RDWR); }

Expected<void> ForkLease::order(const Fd* template_socket, const local::CgroupLimits& limits,
                                const std::string& filter, const wire::Texts& more_frames) {
  auto placed = place(filter);
  if (!placed) return failure(placed);
  placed->confinement.work = wire::Confinement::root;
  placed->confinement.keeps_groups = geteuid() != 0;
  wire::Texts frames{wire::encode(placement_of(*image(), starter_->cgroups(), id(), limits)),
                     wire::encode(std::move(placed->confinement))};
  frames.insert(frames.end(), more_frames.begin(), more_frames.end());

  auto theirs = local::open_streams(streams());
  if (!theirs) return failure(theirs);
  std::vector descriptors{theirs->frames.get(), theirs->errors.get()};
  if (template_socket != nullptr) descriptors.push_back(template_socket->get());
  auto ordered = starter_->order(id(), descriptors);
  if (!ordered) return ordered;
  // While this process has the other end, a write cannot tell that the sandbox has ended.
  theirs->frames.reset();
  send_first_frames(*this, frames);
  return {};
}

Expected<void> ForkLease::start_supervisor(const Fd* template_socket, const std::stop_token& stop) {
  auto ordered =
      order(template_socket, local::cgroup_limits_of(spec()), starter_->filters().supervisor, {});
  if (!ordered) return ordered;
  const Deadline deadline = Clock::now() + first_frame_limit;
  while (Clock::now() < deadline) {
    const int events =
        local::poll_until(streams().output, POLLIN, Clock::now() + stop_check_interval);
    if ((events & POLLHUP) != 0) return explain_early_end("the sandbox");
    if (events != 0) return {};
    if (stop.stop_requested()) return cancelled();
  }
  return give_up_waiting("the sandbox");
}

bool ForkLease::got_no_fork() const {
  return has_timed_out_ || contains(diagnostics(), wire::no_fork_line);
}

Expected<void> ForkLease::start_template(const Fd& socket, const local::CgroupLimits& limits) {
  const wire::Spawn python = interpreter_spawn(spec().commands);
  return order(&socket, limits, starter_->filters().python_template, {wire::encode(python)});
}

Expected<MemoryKill> ForkLease::killed_for_memory(OomCheck check) {
  // A run that has ended cleanly is checked only against what is cached, and keeps its result.
  if (check != OomCheck::cached && !starter_->is_alive()) {
    return fail_retryable("engine_error",
                          "the starter of sandboxes was killed, and this one with it",
                          "Send the run again, and look for what kills processes on this host.");
  }
  return LocalLease::killed_for_memory(check);
}

bool ForkLease::lacks_cgroup() const {
  return !starter_->cgroups().saw_memory_kill(id()).has_value();
}

Failure ForkLease::give_up_waiting(const std::string& subject) {
  has_timed_out_ = true;
  if (lacks_cgroup()) starter_->retire();
  return came_up_too_late(subject);
}

Failure ForkLease::explain_early_end(const std::string& subject) {
  const std::string printed = printable(trim(diagnostics()));
  if (contains(printed, wire::cgroup_step)) {
    return fail("limit_unenforceable", "the sandbox " + printed,
                "Check that the cgroups above it allow the policy's limits.");
  }
  // A process that has ended before it made its cgroup cannot have run out of memory.
  if (lacks_cgroup()) {
    return fail_retryable("start_failed", subject + " could not be made: " + printed,
                          "Check the host's load, and its limits on processes and namespaces.");
  }
  return ended_early(*this, subject, [this] { return diagnostics(); });
}

}  // namespace mayfly::forking

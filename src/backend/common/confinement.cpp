#include "backend/common/confinement.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <utility>

#include "wire/frames.hpp"

namespace mayfly {
namespace {

constexpr Millis send_timeout = 20s;

// The guest gets only the image's variables and the spec's, whatever an engine would add.
wire::Texts variables_of(const SandboxSpec& spec) {
  Environment env = image_environment(spec.image.env);
  for (const auto& [name, value] : spec.env) env[name] = value;
  return entries_of(env);
}

std::vector<wire::Scratch> scratch_of(const Mounts& mounts) {
  std::vector<wire::Scratch> folders;
  for (const ScratchFolder& folder : mounts.in_mount_order()) {
    folders.push_back({folder.path, folder.size.count, folder.owned_by_guest, folder.executable});
  }
  return folders;
}

}  // namespace

wire::Texts supervisor_command() {
  return {fmt::format("{}/supervisor", wire::volume_path), "confine"};
}

std::int64_t cpu_quota_of(const EnforcedLimits& limits) {
  return limits.nano_cpus / (nano_per_cpu / wire::cpu_period);
}

wire::Confinement confinement_of(const SandboxSpec& spec, std::chrono::seconds lifetime,
                                 std::string filter) {
  return {.lifetime_seconds = lifetime.count(),
          .env = variables_of(spec),
          .filter = std::move(filter),
          .uid = spec.user.uid,
          .gid = spec.user.gid,
          .capabilities = static_cast<wire::Number>(capability_mask(spec.user)),
          .read_only = spec.mounts.read_only_root,
          .scratch = scratch_of(spec.mounts),
          .stack_bytes = spec.limits.stack.count,
          .memory_bytes = spec.limits.memory.count,
          .processes = spec.limits.processes,
          .cpu_quota = cpu_quota_of(spec.limits)};
}

void send_confinement(Lease& lease, const wire::Confinement& confinement) {
  send_first_frames(lease, {wire::encode(confinement)});
}

void send_first_frames(Lease& lease, const wire::Texts& payloads) {
  std::string unsent;
  for (const std::string& payload : payloads) {
    wire::append_frame(unsent, wire::Type::confine, payload);
  }
  // One write is enough, unless the policy has a very large `env`.
  const Deadline deadline = Clock::now() + send_timeout;
  while (Clock::now() < deadline) {
    const std::size_t written = lease.write(unsent);
    unsent.erase(0, written);
    if (unsent.empty()) return;
    pollfd writable{lease.write_fd(), POLLOUT, 0};
    poll(&writable, 1, millis_until(deadline));
  }
}

wire::Spawn interpreter_spawn(const Commands& commands) {
  return {.argv = commands.run,
          .directory = commands.directory,
          .uses_bootstrap = true,
          .preload = commands.preload};
}

}  // namespace mayfly

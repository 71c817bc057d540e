#include "backend/local/sandbox.hpp"

#include <sys/socket.h>

#include <array>

#include "backend/greeting.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace mayfly::local {

Sandbox::~Sandbox() {
  if (!keeper_) return;
  site_.remover.add([&site = site_, keeper = keeper_, image = image_, name = facts_.id] {
    if (site.driver->remove(name, *site.cgroups)) keeper->dismiss_commands();
    if (!keeper->finish()) log::info(name + " is left to the next sweep");
  });
}

Expected<void> Sandbox::start(Plan plan, const std::stop_token& stop) {
  const auto folder = cache::make("sandboxes", plan.name);
  if (!folder) return failure(folder);
  plan.folder = folder->path;
  wire::Leftovers leftovers{
      plan.confinement.lifetime_seconds, site_.cgroups->folders(plan.name), {}, {}};
  site_.driver->prepare(plan, leftovers);
  auto keeper =
      create_file(plan.folder + "/" + wire::leftovers_file, wire::encode(std::move(leftovers)))
          .and_then([&] { return Keeper::spawn(site_.programs, *folder, streams_); });
  if (!keeper) {
    cache::remove_tree(plan.folder);
    return failure(keeper);
  }
  keeper_ = std::move(*keeper);

  return site_.cgroups->create(plan.name, plan.limits)
      .and_then([&] { return site_.driver->start(plan, *keeper_, streams_, stop); })
      .map([&] { greet(*this, plan.confinement); });
}

// A stream that has ended swallows them; read reports the end, after what came before it.
std::size_t Sandbox::write(std::string_view bytes) {
  const ssize_t count = streams_.input ? ::write(write_fd(), bytes.data(), bytes.size())
                                       : send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (count >= 0) return static_cast<std::size_t>(count);
  return errno == EAGAIN || errno == EINTR ? 0 : bytes.size();
}

bool Sandbox::read(std::string& bytes) {
  std::array<char, 64 * kib> buffer;
  const ssize_t count = ::read(fd(), buffer.data(), buffer.size());
  if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

std::string Sandbox::diagnostics() const {
  std::array<char, 16 * kib> buffer;
  const ssize_t count = ::read(streams_.errors.get(), buffer.data(), buffer.size());
  if (count > 0) diagnostics_.append(buffer.data(), static_cast<std::size_t>(count));
  diagnostics_.erase(0, diagnostics_.size() - std::min<std::size_t>(diagnostics_.size(), kib));
  return diagnostics_;
}

// The kernel counts a kill before it sends the signal, so there is never anything to wait for.
Expected<MemoryKill> Sandbox::killed_for_memory(Suspicion /*suspicion*/) {
  if (contains(diagnostics(), wire::out_of_memory_line)) return MemoryKill::yes;
  if (const auto killed = site_.cgroups->saw_memory_kill(facts_.id))
    return *killed ? MemoryKill::yes : MemoryKill::no;
  return fail_for_now("engine_error", "the sandbox's cgroup was removed while it ran",
                      "Send the run again.");
}

Expected<std::chrono::nanoseconds> Sandbox::cpu_time(const std::stop_token& /*stop*/) {
  if (const auto used = site_.cgroups->cpu_time(facts_.id)) return *used;
  // The policy has waived the limit on CPU.
  if (!site_.cgroups->can_limit("cpus")) return 0ns;
  return fail("limit_unenforceable", "the sandbox's cgroup counts no CPU time",
              "Mount the cpuacct controller.");
}

}  // namespace mayfly::local

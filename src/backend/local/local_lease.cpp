#include "backend/local/local_lease.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "backend/common/confinement.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::local {
namespace {

constexpr std::size_t max_errors_tail = kib;

bool should_try_again(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

LocalLease::LocalLease(std::string name, const Cgroups& cgroups, Launch launch)
    : name_(std::move(name)), cgroups_(cgroups), launch_(std::move(launch)) {}

Expected<LocalLease::Placed> LocalLease::place(std::string filter) const {
  MountPoints points{.mounts = spec().mounts};
  if (image()) {
    auto found = find_mount_points(spec(), lookup_in_folder(image()->root()));
    if (!found) return failure(found);
    points = std::move(*found);
  }
  SandboxSpec placed = spec();
  placed.mounts = points.mounts;
  wire::Confinement confinement = confinement_of(placed, lifetime(), std::move(filter));
  confinement.lacks_mount_points = !points.missing.empty();
  return Placed{std::move(points), std::move(confinement)};
}

std::size_t LocalLease::write(std::string_view bytes) {
  const bool is_socket = !streams_.input;
  const ssize_t count = is_socket ? send(write_fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL)
                                  : ::write(write_fd(), bytes.data(), bytes.size());
  if (count >= 0) return static_cast<std::size_t>(count);
  return should_try_again(errno) ? 0 : bytes.size();
}

bool LocalLease::read(std::string& bytes) {
  std::array<char, 64 * kib> buffer;
  const ssize_t count = ::read(fd(), buffer.data(), buffer.size());
  if (count < 0) return should_try_again(errno);
  bytes.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0;
}

std::string LocalLease::diagnostics() const {
  const std::lock_guard lock(errors_mutex_);
  std::array<char, 16 * kib> buffer;
  const ssize_t count = ::read(streams_.errors.get(), buffer.data(), buffer.size());
  if (count > 0) errors_tail_.append(buffer.data(), static_cast<std::size_t>(count));
  if (errors_tail_.size() > max_errors_tail) {
    errors_tail_.erase(0, errors_tail_.size() - max_errors_tail);
  }
  return errors_tail_;
}

// The kernel counts a kill before it sends the signal, so there is never anything to wait for.
Expected<MemoryKill> LocalLease::killed_for_memory(OomCheck /*check*/) {
  // A virtual machine reports a kill inside it on its console.
  if (contains(diagnostics(), wire::out_of_memory_line)) return MemoryKill::yes;
  const std::optional<bool> killed = cgroups_.saw_memory_kill(name_);
  if (!killed.has_value()) {
    return fail_retryable("engine_error", "the sandbox's cgroup was removed while it ran",
                          "Send the run again.");
  }
  return *killed ? MemoryKill::yes : MemoryKill::no;
}

Expected<std::chrono::nanoseconds> LocalLease::cpu_time(const std::stop_token& /*stop*/) {
  const auto used = cgroups_.cpu_time(name_);
  if (used) return *used;
  if (!spec().limits.enforces(Limit::cpus)) return 0ns;
  return fail("limit_unenforceable", "the sandbox's cgroup counts no CPU time",
              "Mount the cpuacct controller.");
}

std::optional<MemoryUse> LocalLease::memory_use() const { return cgroups_.memory_use(name_); }

}  // namespace mayfly::local

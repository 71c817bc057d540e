#include "backend/local/local_lease.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "backend/common/confinement.hpp"
#include "backend/common/mount_points.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace mayfly::local {
namespace {

constexpr std::size_t max_errors_tail = kib;

bool should_try_again(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

LocalLease::LocalLease(SharedResources& shared, SandboxSpec spec, images::ImagePtr image)
    : shared_(shared),
      spec_(std::move(spec)),
      image_(std::move(image)),
      name_("mayfly-" + random_hex(8)) {}

LocalLease::~LocalLease() {
  if (!keeper_) return;
  // The job holds the image, so that its files stay until the sandbox is gone.
  shared_.remover.add([&shared = shared_, keeper = keeper_, image = image_, name = name_] {
    const bool records_are_gone = shared.driver->remove(name, *shared.cgroups);
    if (records_are_gone) keeper->skip_commands();
    const bool is_gone = keeper->finish();
    if (!is_gone) log::info(name + " is left to the next sweep");
  });
}

Expected<void> LocalLease::start(std::chrono::seconds lifetime, std::string filter,
                                 const std::stop_token& stop) {
  Driver& driver = *shared_.driver;
  const Cgroups& cgroups = *shared_.cgroups;
  SandboxSpec placed = spec_;
  MountPoints points{.mounts = spec_.mounts};
  if (image_) {
    auto found = find_mount_points(spec_, lookup_in_folder(image_->root()));
    if (!found) return failure(found);
    points = std::move(*found);
  }
  placed.mounts = points.mounts;
  wire::Confinement confinement = confinement_of(placed, lifetime, std::move(filter));
  confinement.work = driver.supervisor_work();
  confinement.lacks_mount_points = !points.missing.empty();

  const auto folder = cache::create_locked("sandboxes", name_);
  if (!folder) return failure(folder);
  auto spawned = spawn_keeper(*folder, lifetime);
  if (!spawned) {
    cache::remove_tree(folder->path);
    return spawned;
  }

  auto created = cgroups.create(name_, driver.cgroup_limits(spec_));
  if (!created) return created;
  const Instance instance{.name = name_,
                          .lifetime = lifetime,
                          .folder = folder->path,
                          .supervisor_layer = shared_.programs.path + "/layer",
                          .image = image_,
                          .missing_mount_points = points.missing,
                          .cgroup_path = cgroups.path(name_),
                          .cgroup_join_files = cgroups.join_files(name_)};
  auto started = driver.start(placed, instance, *keeper_, streams_, stop);
  if (!started) return started;
  send_confinement(*this, confinement);
  return {};
}

Expected<void> LocalLease::spawn_keeper(const cache::LockedFolder& folder,
                                        std::chrono::seconds lifetime) {
  wire::Leftovers leftovers;
  leftovers.lifetime_seconds = lifetime.count();
  leftovers.cgroups = shared_.cgroups->all_folders(name_);
  shared_.driver->add_leftovers(name_, leftovers);
  auto written =
      create_file(folder.path + "/" + wire::leftovers_file, wire::encode(std::move(leftovers)));
  if (!written) return written;

  auto keeper = Keeper::spawn(shared_.programs, folder, streams_);
  if (!keeper) return failure(keeper);
  keeper_ = std::move(*keeper);
  return {};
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
  const std::optional<bool> killed = shared_.cgroups->saw_memory_kill(name_);
  if (!killed.has_value()) {
    return fail_retryable("engine_error", "the sandbox's cgroup was removed while it ran",
                          "Send the run again.");
  }
  return *killed ? MemoryKill::yes : MemoryKill::no;
}

Expected<std::chrono::nanoseconds> LocalLease::cpu_time(const std::stop_token& /*stop*/) {
  const auto used = shared_.cgroups->cpu_time(name_);
  if (used) return *used;
  if (!spec_.limits.enforces(Limit::cpus)) return 0ns;
  return fail("limit_unenforceable", "the sandbox's cgroup counts no CPU time",
              "Mount the cpuacct controller.");
}

std::optional<MemoryUse> LocalLease::memory_use() const {
  return shared_.cgroups->memory_use(name_);
}

}  // namespace mayfly::local

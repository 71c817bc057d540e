#include "backend/microvm/firecracker_driver.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <mutex>
#include <utility>

#include "backend/common/start_failure.hpp"
#include "backend/microvm/firecracker_config.hpp"
#include "backend/microvm/firecracker_programs.hpp"
#include "backend/microvm/machine_driver.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/time.hpp"

namespace mayfly::microvm {
namespace {

// Each Firecracker runs as a user of its own: this id plus the process id of its keeper. Linux
// distributions and systemd give out no id in that range.
constexpr std::int64_t first_jail_user = 0x7000'0000;
constexpr Millis stop_check_interval = 50ms;

// Only root can enter the folder, and the jail gets the socket as a mount.
Expected<Fd> listen_for_frames(const std::string& folder_path) {
  const std::string name = firecracker::frames_socket_name();
  // The folder's own path may be too long for a socket's address.
  const Fd folder(open(folder_path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const std::string path = fmt::format("/proc/self/fd/{}/{}", folder.get(), name);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);

  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!folder || !listener) return local::no_streams();
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const bool listens = bind(listener.get(), generic, sizeof address) == 0 &&
                       chmod(path.c_str(), 0666) == 0 && listen(listener.get(), 1) == 0;
  if (!listens) return unwritable(folder_path + "/" + name);
  return listener;
}

// Waits for the supervisor to connect, and makes that connection the sandbox's stream. If
// Firecracker ends first, the stream stays one that has ended, and the console tells why.
Expected<void> accept_supervisor(const Fd& listener, local::Streams& streams, Deadline deadline,
                                 const std::stop_token& stop) {
  while (local::poll_until(listener, POLLIN, Clock::now() + stop_check_interval) == 0) {
    if (local::has_hung_up(streams.errors)) return {};
    if (stop.stop_requested()) return cancelled();
    if (Clock::now() > deadline) return came_up_too_late("the sandbox");
  }
  Fd connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!connection) return local::no_streams();
  streams.output = std::move(connection);
  return {};
}

Expected<void> write_settings(const std::string& folder, const MachineSize& size,
                              const BootFiles& files) {
  auto written = create_file(folder + "/" + firecracker::config_name,
                             dump(firecracker::machine_config(size, files)), 0644);
  if (!written) return written;
  return create_file(folder + "/" + firecracker::cpu_template_name,
                     dump(firecracker::cpu_template()), 0644);
}

class FirecrackerDriver : public MachineDriver {
 public:
  FirecrackerDriver()
      : MachineDriver("firecracker", {.link_modules = {"vsock", "vmw_vsock_virtio_transport_common",
                                                       "vmw_vsock_virtio_transport"},
                                      .wants_elf_kernel = true}) {}

  // The listener is closed before any guest code runs, so the guest cannot connect again.
  Expected<void> start(const SandboxSpec& spec, const local::Instance& instance,
                       local::Keeper& keeper, local::Streams& streams,
                       const std::stop_token& stop) override {
    const auto jail = jail_of(instance, keeper);
    if (!jail) return failure(jail);
    const auto files = prepare_boot_files(instance, stop);
    if (!files) return failure(files);
    auto written = write_settings(instance.folder, machine_size_of(spec), *files);
    if (!written) return written;
    const auto listener = listen_for_frames(instance.folder);
    if (!listener) return failure(listener);

    wire::Start order = firecracker::jailer_start(*jail, *files);
    order.joins = instance.cgroup_join_files;
    keeper.start(order);
    const Deadline deadline = Clock::now() + spec.runtime.traits.start_limit;
    return accept_supervisor(*listener, streams, deadline, stop);
  }

 private:
  [[nodiscard]] std::vector<Expected<std::string>> find_programs() const override {
    return firecracker::find_programs();
  }

  Expected<void> adopt_programs(const std::vector<std::string>& paths) override {
    const std::lock_guard lock(programs_mutex_);
    firecracker_ = paths.at(0);
    jailer_ = paths.at(1);
    return {};
  }

  // An upgrade may have pointed the programs' names at other files, which must be checked first.
  Expected<firecracker::Jail> jail_of(const local::Instance& instance,
                                      const local::Keeper& keeper) {
    const std::lock_guard lock(programs_mutex_);
    if (firecracker::real_path_of("firecracker") != firecracker_ ||
        firecracker::real_path_of("jailer") != jailer_) {
      const auto programs = find_programs();
      for (const Expected<std::string>& program : programs) {
        if (!program) return failure(program);
      }
      firecracker_ = *programs.at(0);
      jailer_ = *programs.at(1);
    }
    return firecracker::Jail{.jailer = jailer_,
                             .firecracker = firecracker_,
                             .name = instance.name,
                             .folder = instance.folder,
                             .user = first_jail_user + keeper.pid()};
  }

  std::mutex programs_mutex_;  // Guards the members below.
  std::string firecracker_;
  std::string jailer_;
};

}  // namespace

std::unique_ptr<local::Driver> make_firecracker_driver() {
  return std::make_unique<FirecrackerDriver>();
}

}  // namespace mayfly::microvm

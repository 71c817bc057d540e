#include "supervisor/fork/new_sandbox.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/require.hpp"
#include "supervisor/confine.hpp"
#include "supervisor/fork/fork_request.hpp"
#include "supervisor/fork/host_files.hpp"
#include "supervisor/fork/stage.hpp"
#include "supervisor/fork/template_program.hpp"
#include "supervisor/mounts.hpp"
#include "supervisor/root.hpp"
#include "supervisor/supervisor.hpp"
#include "wire/fork_protocol.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

constexpr int host_root_fd = wire::template_socket_fd + 1;

// The sandbox's own descriptors all lie above the starter's first few, so no dup2 closes one.
void keep_only_own_descriptors(const NewSandbox& sandbox) {
  const char* const step = "take over the streams";
  require(dup2(sandbox.errors, STDERR_FILENO) >= 0, step);
  require(dup2(sandbox.frames, STDIN_FILENO) >= 0, step);
  require(dup2(sandbox.frames, STDOUT_FILENO) >= 0, step);
  require(dup2(sandbox.host_root, host_root_fd) >= 0, step);
  if (sandbox.template_socket >= 0) {
    require(dup2(sandbox.template_socket, wire::template_socket_fd) >= 0, step);
  } else {
    close(wire::template_socket_fd);
  }
  require(close_range(host_root_fd + 1, ~0U, 0) == 0, step);
}

// Returns the files by which another process can join the same cgroups.
std::vector<Fd> make_and_join_cgroups(const wire::Texts& cgroups,
                                      const wire::Placement& placement) {
  const HostFiles host{Fd(host_root_fd)};
  for (const std::string& cgroup : cgroups) {
    require(host.make_folder(cgroup), wire::cgroup_step + cgroup);
  }
  for (std::size_t index = 0; index < placement.cgroup_files.size(); ++index) {
    const std::string& path = placement.cgroup_files[index];
    const Fd file = host.open(path, O_WRONLY);
    require(file && write_all(file.get(), placement.cgroup_values[index]),
            wire::cgroup_step + path);
  }
  std::vector<Fd> join_files;
  for (const std::string& path : placement.join_files) {
    Fd file = host.open(path, O_WRONLY);
    require(file && write_all(file.get(), "0"), "join " + path);
    join_files.push_back(std::move(file));
  }
  return join_files;
}

// The writable layer is a tmpfs, so what the guest writes counts against its memory.
void mount_overlay_on(const std::string& image) {
  const std::string upper = std::string(stage_layer) + "/upper";
  const std::string work = std::string(stage_layer) + "/work";
  must_mount("tmpfs", stage_layer, "tmpfs", 0);
  require(mkdir(upper.c_str(), 0755) == 0, "make the root's writable layer");
  require(mkdir(work.c_str(), 0755) == 0, "make the root's writable layer");
  must_mount("overlay", stage_new_root, "overlay", MS_NOSUID | MS_NODEV,
             "userxattr,lowerdir=" + image + ",upperdir=" + upper + ",workdir=" + work);
}

void enter_own_root(const wire::Placement& placement, const wire::Confinement& confinement) {
  const std::string image = std::string(stage_images) + "/" + placement.image_root;
  const bool has_overlay = !confinement.read_only || confinement.lacks_mount_points;
  if (has_overlay) {
    mount_overlay_on(image);
  } else {
    // The new mount is read-only, as the one that it is made from.
    must_mount(image, stage_new_root, nullptr, MS_BIND);
  }
  require(chdir(stage_new_root) == 0, "enter the image");
  for (const std::string& shared : wire::Texts{"/dev", "/sys", std::string(wire::volume_path)}) {
    must_mount(shared, "." + shared, nullptr, MS_MOVE);
  }
  mount_terminals();
  mount_proc();
  mount_memory_cgroup();
  mount_scratch(confinement);
  if (has_overlay && confinement.read_only) make_read_only(".");
  change_root();
}

}  // namespace

void become_sandbox(const NewSandbox& sandbox) {
  keep_only_own_descriptors(sandbox);
  // A signal to a process group, or a terminal, must reach nothing outside the sandbox.
  require(setsid() >= 0, "start a session");
  require(unshare(CLONE_NEWNET) == 0, "make a network namespace");
  bring_up_loopback();

  const auto placement = read_message<wire::Placement>();
  const auto confinement = read_message<wire::Confinement>();
  std::vector<Fd> join_files = make_and_join_cgroups(sandbox.cgroups, placement);
  enter_sandbox_namespaces();
  enter_own_root(placement, confinement);
  if (sandbox.is_template) {
    join_files.clear();
    become_template(confinement);
  }

  std::optional<ForkRequest> request;
  if (sandbox.template_socket >= 0) request.emplace(Fd(wire::template_socket_fd), join_files);
  join_files.clear();
  confine(confinement);
  std::optional<WaitingInterpreter> interpreter;
  if (request) interpreter = request->await_fork();
  supervise(confinement.lifetime_seconds, std::move(interpreter));
}

}  // namespace mayfly::supervisor

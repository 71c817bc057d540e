#pragma once

#include <linux/capability.h>

#include <array>
#include <cstdint>

#include "wire/messages.hpp"

/// What the parts of `runtime: fork` say to each other; docs/fork.md describes the parts.
namespace mayfly::wire {

/// The first frame on the starter's stream. The starter answers with one byte once it is ready.
struct StarterSettings {
  std::string images_folder;  ///< The host's folder that holds every unpacked image.
  std::string volume_folder;  ///< The host's folder that holds the supervisor and its bootstraps.
  Texts cgroup_parents;       ///< Each sandbox has a cgroup of its name in each of these.
  Number uid = 0;
  Number gid = 0;
  Number capabilities = 0;  ///< The most that a guest may have.
  std::string filter;       ///< The seccomp program that the starter and all below it have.
  auto fields() {
    return std::tie(images_folder, volume_folder, cgroup_parents, uid, gid, capabilities, filter);
  }
};

/// Every later message to the starter is the name of a new sandbox, padded with NULs. It comes with
/// the sandbox's frame stream, its error stream and, if it has a part in one, a template's socket.
/// The sandbox is removed when the host closes the error stream.
using SandboxName = std::array<char, 32>;
/// A template is made like a sandbox, from a name that starts with this.
constexpr const char* template_name_prefix = "template-";

/// The first frame on a sandbox's own stream, which the starter never reads. A Confinement follows,
/// and for a template a Spawn.
struct Placement {
  std::string image_root;  ///< The path of the image's files, from the folder of all images.
  Texts cgroup_files;      ///< Each of these files gets the value that has the same index.
  Texts cgroup_values;
  Texts join_files;  ///< A process joins the cgroup by writing "0" to each of these.
  auto fields() { return std::tie(image_root, cgroup_files, cgroup_values, join_files); }
};

/// A sandbox that the kernel gives no such cgroup prints "cannot ", this, and the path.
constexpr const char* cgroup_step = "set up the cgroup ";

/// A template has these in the starter's user namespace, because setns asks for them.
constexpr std::uint64_t template_capabilities = (1U << CAP_SYS_ADMIN) | (1U << CAP_SYS_CHROOT);

/// The template's end of its socket.
constexpr int template_socket_fd = 3;
/// A template's only message to the host starts with one of these bytes. The first is followed by
/// the names of the threads and descriptors that a fork loses. Before the second, the template says
/// why on stderr.
constexpr char template_is_ready = 'r';
constexpr char template_cannot_fork = 'x';

/// The namespaces that a fork enters, by their names in /proc. The PID namespace is the first.
inline constexpr std::array fork_namespaces{"pid", "net", "ipc", "uts", "cgroup", "mnt"};

/// A request for a fork is one byte of no meaning, and descriptors at these positions.
namespace fork_request {
/// The write end of a pipe. The fork writes its process id, or a text that says what failed. The
/// pipe ends once the fork is confined and the template has let go of the sandbox.
constexpr std::size_t report = 0;
/// A socket on which the fork then receives its working directory and descriptors 0 to 3.
constexpr std::size_t streams = 1;
constexpr std::size_t first_namespace = 2;
/// The rest are the open files of Placement::join_files, of which there are at most four.
constexpr std::size_t first_cgroup = first_namespace + fork_namespaces.size();
constexpr std::size_t max_descriptors = first_cgroup + 4;
}  // namespace fork_request

/// A sandbox prints this line if its request's report has ended without a word.
constexpr const char* no_fork_line = "the template made no fork\n";

/// A fork that waits for its streams has no descriptor but this one, the request's `streams`.
constexpr int fork_streams_fd = 4;

}  // namespace mayfly::wire

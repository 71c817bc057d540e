#include "keeper/start.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "base/spawn.hpp"

namespace mayfly::keeper {
namespace {

// In a mount namespace of its own, so that nothing is left to unmount. What the guest writes is on
// a tmpfs, and so counts against its memory.
void mount_root(const wire::Texts& layers) {
  require(
      unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0,
      "make a mount namespace");
  umask(022);
  require(mkdir("root", 0755) == 0 && mkdir("layer", 0755) == 0 &&
              mount("tmpfs", "layer", "tmpfs", 0, nullptr) == 0 &&
              mkdir("layer/upper", 0755) == 0 && mkdir("layer/work", 0755) == 0,
          "make the root's writable layer");
  std::string options = "upperdir=layer/upper,workdir=layer/work,lowerdir";
  // Through links, since a comma or a colon in a path would be read as a separator.
  for (std::size_t at = 0; at < layers.size(); ++at) {
    const std::string link = "layer/" + std::to_string(at);
    require(symlink(layers[at].c_str(), link.c_str()) == 0, "link to a layer");
    options += (at == 0 ? "=" : ":") + link;
  }
  require(mount("overlay", "root", "overlay", MS_NOSUID | MS_NODEV, options.c_str()) == 0,
          "mount the root as an overlay");
}

}  // namespace

pid_t start(wire::Start order) {
  const pid_t child = fork();
  if (child != 0) return std::max(child, 0);
  setsid();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  // A guest must not inherit a service's protection from being killed for memory.
  if (read_small_file("/proc/self/oom_score_adj").starts_with('-'))
    set_value("/proc/self/oom_score_adj", "0");
  if (!order.layers.empty()) mount_root(order.layers);
  for (const std::string& file : order.joins) require(set_value(file, "0"), "join " + file);
  execv(order.argv[0].c_str(), pointers_to(order.argv).data());
  require(false, "start " + order.argv[0]);
  return 0;
}

}  // namespace mayfly::keeper

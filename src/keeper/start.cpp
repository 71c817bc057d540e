#include "keeper/start.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "base/spawn.hpp"

namespace mayfly::keeper {
namespace {

// Mounts made in this namespace vanish with it, so nothing is left to unmount.
void enter_mount_namespace() {
  const char* const step = "make a mount namespace";
  require(unshare(CLONE_NEWNS) == 0, step);
  require(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0, step);
}

// The writable layer is a tmpfs, so what the guest writes counts against its memory.
void make_writable_layer() {
  const char* const step = "make the root's writable layer";
  require(mkdir("root", 0755) == 0, step);
  require(mkdir("layer", 0755) == 0, step);
  require(mount("tmpfs", "layer", "tmpfs", 0, nullptr) == 0, step);
  require(mkdir("layer/upper", 0755) == 0, step);
  require(mkdir("layer/work", 0755) == 0, step);
}

void mount_overlay_root(const wire::Texts& layers) {
  enter_mount_namespace();
  umask(022);
  make_writable_layer();
  std::string options = "upperdir=layer/upper,workdir=layer/work,lowerdir=";
  // The options name links, because a comma or a colon in a path would be read as a separator.
  for (std::size_t index = 0; index < layers.size(); ++index) {
    const std::string link = "layer/" + std::to_string(index);
    require(symlink(layers[index].c_str(), link.c_str()) == 0, "link to a layer");
    if (index > 0) options += ':';
    options += link;
  }
  require(mount("overlay", "root", "overlay", MS_NOSUID | MS_NODEV, options.c_str()) == 0,
          "mount the root as an overlay");
}

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// A guest must not inherit a service's protection from the OOM killer.
void drop_oom_protection() {
  const char* const score = "/proc/self/oom_score_adj";
  if (read_small_file(score).starts_with('-')) write_small_file(score, "0");
}

}  // namespace

pid_t start(wire::Start command) {
  const pid_t child = fork();
  if (child < 0) return 0;
  if (child > 0) return child;

  setsid();
  unblock_signals();
  drop_oom_protection();
  if (!command.layers.empty()) mount_overlay_root(command.layers);
  for (const std::string& file : command.joins)
    require(write_small_file(file, "0"), "join " + file);
  execv(command.argv[0].c_str(), pointers_to(command.argv).data());
  // execv returns only if it failed, and `require` then exits.
  require(false, "start " + command.argv[0]);
  return 0;
}

}  // namespace mayfly::keeper

#include "keeper/mounts.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/require.hpp"

namespace mayfly::keeper {
namespace {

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

// Makes each folder of a relative path.
void make_folders(const std::string& path) {
  const std::size_t last_slash = path.rfind('/');
  if (last_slash != std::string::npos) make_folders(path.substr(0, last_slash));
  require(mkdir(path.c_str(), 0700) == 0, "make the folder " + path);
}

void mount_file_read_only(const std::string& file, const std::string& target) {
  const std::string step = "put " + file + " into the jail";
  require(mknod(target.c_str(), S_IFREG | 0600, 0) == 0, step);
  require(mount(file.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) == 0, step);
  constexpr unsigned long flags =
      MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
  require(mount(nullptr, target.c_str(), nullptr, flags, nullptr) == 0, step);
}

}  // namespace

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

// What is written to a tmpfs counts against the writer's memory, and cannot fill the host's disk.
// The jailer can also make devices there, which the cache's own file system may forbid.
void mount_jail(const std::string& jail, const wire::Texts& files) {
  enter_mount_namespace();
  make_folders(jail);
  require(mount("tmpfs", jail.c_str(), "tmpfs", MS_NOSUID, "mode=0700") == 0, "mount the jail");
  for (const std::string& file : files) {
    mount_file_read_only(file, jail + file.substr(file.rfind('/')));
  }
}

}  // namespace mayfly::keeper

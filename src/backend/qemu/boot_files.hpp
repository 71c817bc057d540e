#pragma once

#include "backend/images/store.hpp"

/// These functions find or make the files from which a virtual machine boots.
namespace mayfly::qemu {

struct Kernel {
  std::string image;
  std::string modules;  ///< The folder that holds the kernel's modules.
};

/// Finds the kernel that MAYFLY_KERNEL names, or else the newest cloud kernel in /boot.
[[nodiscard]] Expected<Kernel> find_kernel();

/// Returns a folder with the file "initrd", which holds the supervisor's files from `layer` and the
/// kernel modules that the supervisor loads.
[[nodiscard]] Expected<cache::LockedFolder> find_or_make_initrd(const Kernel& kernel,
                                                                const std::string& layer);

/// Returns the path of an ext4 disk with the image's files. The disk is made at its first use, and
/// is removed along with the image.
[[nodiscard]] Expected<std::string> find_or_make_disk(const images::CachedImage& image);

}  // namespace mayfly::qemu

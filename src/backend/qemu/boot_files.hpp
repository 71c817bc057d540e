#pragma once

#include "backend/images/store.hpp"

/// What a virtual machine starts from.
namespace mayfly::qemu {

struct Kernel {
  std::string image;
  std::string modules;  ///< Their folder.
};

/// The one that MAYFLY_KERNEL names, else the newest cloud kernel in /boot.
[[nodiscard]] Expected<Kernel> find_kernel();

/// Holds a folder with "initrd": the supervisor's files, and the modules that it loads. `layer` is
/// the plan's.
[[nodiscard]] Expected<cache::LockedFolder> find_or_make_initrd(const Kernel& kernel,
                                                                const std::string& layer);

/// The path of the image as an ext4 disk, which is made at its first use and goes with the image.
[[nodiscard]] Expected<std::string> find_or_make_disk(const images::CachedImage& image);

}  // namespace mayfly::qemu

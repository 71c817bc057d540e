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
[[nodiscard]] Expected<cache::Held> first_file_system(const Kernel& kernel,
                                                      const std::string& layer);

/// The path of the image as an ext4 disk, which is made at its first use and goes with the image.
[[nodiscard]] Expected<std::string> disk_of(const images::Image& image);

}  // namespace mayfly::qemu

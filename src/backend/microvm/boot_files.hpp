#pragma once

#include <string>
#include <vector>

#include "backend/images/store.hpp"
#include "backend/microvm/kernel.hpp"

/// These functions find or make the files from which a microVM boots.
namespace mayfly::microvm {

/// The paths of the files that one microVM boots from.
struct BootFiles {
  std::string kernel;
  std::string initrd;
  std::string disk;
};

/// What a monitor, the program that runs a microVM, needs of those files.
struct BootNeeds {
  /// The kernel modules of the device that carries the frames, in the order in which they load.
  std::vector<std::string> link_modules;
  bool wants_elf_kernel = false;
};

constexpr const char* initrd_name = "initrd";
constexpr const char* kernel_name = "kernel";

/// Returns a folder with a copy of the kernel, which outlasts its package, and with an initrd. That
/// holds the supervisor's files from `layer`, and the kernel modules that the supervisor loads.
[[nodiscard]] Expected<cache::LockedFolder> find_or_make_boot_folder(const Kernel& kernel,
                                                                     const std::string& layer,
                                                                     const BootNeeds& needs);

/// Returns the path of an ext4 disk with the image's files. The disk is made at its first use, and
/// is removed along with the image.
[[nodiscard]] Expected<std::string> find_or_make_disk(const images::CachedImage& image);

}  // namespace mayfly::microvm

#pragma once

#include <string>

#include "base/units.hpp"
#include "mayfly/error.hpp"

/// These functions find and read the Linux kernel that a microVM boots.
namespace mayfly::microvm {

/// This bounds a kernel and a module, both as a file and unpacked.
constexpr Bytes max_kernel_size{256 * mib};

struct Kernel {
  std::string image;
  std::string modules;  ///< The folder that holds the kernel's modules.
};

/// Finds the kernel that MAYFLY_KERNEL names, or else the newest cloud kernel in /boot. Fails with
/// "runtime_missing", in the name of that runtime.
[[nodiscard]] Expected<Kernel> find_kernel(const std::string& runtime);

/// Returns the ELF program that is packed inside a bzImage, such as /boot/vmlinuz-VERSION. A file
/// that is an ELF program already is returned as it is.
[[nodiscard]] Expected<std::string> read_elf_kernel(const std::string& path);

/// Returns a module's bytes, which its file may hold compressed.
[[nodiscard]] Expected<std::string> read_module(const std::string& path);

}  // namespace mayfly::microvm

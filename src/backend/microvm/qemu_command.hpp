#pragma once

#include <string>

#include "backend/microvm/boot_files.hpp"
#include "backend/microvm/machine.hpp"
#include "wire/messages.hpp"

namespace mayfly::microvm {

/// What the command line depends on, of the host's QEMU.
struct Qemu {
  std::string path{};
  bool uses_kvm = false;
  bool has_runas = false;  ///< QEMU 9.1 replaced the option -runas.
  /// The rate of the host's time-stamp counter. Only an emulated machine needs it.
  double counter_kilohertz = 0;
};

/// Returns the command that runs one microVM. Its stdin carries the frames, and its stderr the
/// console. A pure function.
[[nodiscard]] wire::Texts qemu_command(const Qemu& qemu, const MachineSize& size,
                                       const BootFiles& files);

}  // namespace mayfly::microvm

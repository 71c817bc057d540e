#include "backend/microvm/qemu_command.hpp"

#include <fmt/core.h>

#include <vector>

#include "wire/confinement.hpp"

namespace mayfly::microvm {
namespace {

// In an option's value, QEMU reads two commas as one.
std::string escape_commas(const std::string& value) {
  std::string escaped;
  for (const char letter : value) {
    escaped += letter;
    if (letter == ',') escaped += ',';
  }
  return escaped;
}

wire::Texts run_as_nobody(const Qemu& qemu) {
  if (qemu.has_runas) return {"-runas", "65534:65534"};
  return {"-run-with", "user=65534:65534"};
}

std::string kernel_arguments_for(const Qemu& qemu) {
  if (qemu.uses_kvm) return "reboot=t";
  // An emulated machine has the host's time-stamp counter. On a busy host its kernel fails to
  // measure that counter's rate, and hangs. These arguments give it the rate.
  return fmt::format("reboot=t no_timer_check tsc=reliable tsc_early_khz={:.0f}",
                     qemu.counter_kilohertz);
}

}  // namespace

wire::Texts qemu_command(const Qemu& qemu, const MachineSize& size, const BootFiles& files) {
  const std::string drive =
      "id=image,if=none,format=raw,readonly=on,file.driver=file,file.locking=off,file.filename=" +
      escape_commas(files.disk);
  const std::vector<wire::Texts> options{
      {"-nodefaults", "-no-user-config", "-no-reboot"},
      run_as_nobody(qemu),
      {"-machine", "microvm,mem-merge=off"},
      {"-accel", qemu.uses_kvm ? "kvm" : "tcg,tb-size=128"},
      {"-cpu", qemu.uses_kvm ? "host,-vmx,-svm" : "max,la57=off,-svm"},
      {"-smp", std::to_string(size.cores)},
      {"-m", std::to_string(size.mebibytes)},
      {"-display", "none"},
      {"-sandbox", "on,obsolete=deny,spawn=deny,resourcecontrol=deny"},
      {"-kernel", files.kernel},
      {"-initrd", files.initrd},
      {"-append", kernel_command_line(kernel_arguments_for(qemu), wire::serial_link)},
      {"-chardev", "socket,id=frames,fd=0"},
      {"-chardev", "file,id=console,path=/proc/self/fd/2"},
      {"-serial", "chardev:console"},
      {"-device", "virtio-serial-device,max_ports=2"},
      {"-device", "virtserialport,chardev=frames,nr=1"},
      {"-drive", drive},
      {"-device", "virtio-blk-device,drive=image"}};

  wire::Texts argv{qemu.path};
  for (const wire::Texts& option : options) argv.insert(argv.end(), option.begin(), option.end());
  return argv;
}

}  // namespace mayfly::microvm

// What the monitors are told, the kernel's file, the advice on a host, and a microVM's memory.

#include <archive.h>
#include <archive_entry.h>

#include <cstring>
#include <future>

#include "backend/local/local_lease.hpp"
#include "backend/microvm/firecracker_config.hpp"
#include "backend/microvm/host_advice.hpp"
#include "backend/microvm/qemu_command.hpp"
#include "plan/machine_memory.hpp"
#include "plan/resolve.hpp"
#include "sandbox/sandbox.hpp"
#include "service_support.hpp"

namespace mayfly::microvm {
namespace {

SandboxSpec python_spec(const std::string& yaml) {
  const PolicySpec policy = spec_of(policy_of(yaml));
  return resolve(policy, policy.languages.at("python"), ideal_host(policy.runtimes[0])).value();
}

const BootFiles boot_files{"/cache/programs/1/kernel", "/cache/programs/1/initrd",
                           "/cache/images/a,b/disk/ext4"};

TEST(Firecracker, ItsConfigurationMatchesTheGoldenFile) {
  const SandboxSpec spec = python_spec("runtime: firecracker\nlimits: {memory: 1g, cpus: 1.5}");
  expect_golden("firecracker-config.json",
                firecracker::machine_config(machine_size_of(spec), boot_files));
  expect_golden("firecracker-cpu.json", firecracker::cpu_template());
}

TEST(Firecracker, TheJailersArgumentsMatchTheGoldenFile) {
  const firecracker::Jail jail{.jailer = "/opt/jailer-v1.16.1-x86_64",
                               .firecracker = "/opt/firecracker-v1.16.1-x86_64",
                               .name = "mayfly-0123",
                               .folder = "/cache/sandboxes/mayfly-0123",
                               .user = 1879048200};
  const wire::Start start = firecracker::jailer_start(jail, boot_files);
  expect_golden("jailer.json",
                {{"argv", start.argv}, {"jail", start.jail}, {"jail_files", start.jail_files}});
}

TEST(Firecracker, GetsNoMoreCoresThanItTakes) {
  const Json config = firecracker::machine_config({.cores = 64, .mebibytes = 128}, boot_files);
  EXPECT_EQ(config["machine-config"]["vcpu_count"], 32);
}

TEST(Qemu, ItsCommandsMatchTheGoldenFile) {
  const MachineSize size = machine_size_of(python_spec("runtime: qemu"));
  const Qemu on_kvm{.path = "/usr/bin/qemu-system-x86_64", .uses_kvm = true};
  const Qemu emulated{.path = on_kvm.path, .has_runas = true, .counter_kilohertz = 2e6};
  expect_golden("qemu.json", {{"qemu", qemu_command(on_kvm, size, boot_files)},
                              {"qemu-emulated", qemu_command(emulated, size, boot_files)}});
}

const std::string elf_program = "\177ELF" + std::string(5000, 'k');

std::string packed_with(const char* filter, const std::string& bytes) {
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  archive_write_add_filter_by_name(writer.get(), filter);
  archive_write_set_format_raw(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  std::string packed(2 * bytes.size(), '\0');
  std::size_t size = 0;
  archive_write_open_memory(writer.get(), packed.data(), packed.size(), &size);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  archive_write_header(writer.get(), entry.get());
  archive_write_data(writer.get(), bytes.data(), bytes.size());
  archive_write_close(writer.get());
  return packed.substr(0, size);
}

// A kernel's build puts the unpacked size after the payload, except after gzip's.
std::string bz_image_of(std::string payload) {
  if (!payload.starts_with("\x1f\x8b")) payload += std::string("\x8c\x13\0\0", 4);
  constexpr std::size_t sector = 512;
  constexpr std::uint32_t offset = 100;
  const auto length = static_cast<std::uint32_t>(payload.size());
  std::string header(4 * sector + offset, '\0');
  header[0x1f1] = 3;
  header.replace(0x202, 4, "HdrS");
  std::memcpy(&header[0x248], &offset, 4);
  std::memcpy(&header[0x24c], &length, 4);
  return header + payload + "the decompressor";
}

Expected<std::string> elf_kernel_in(const std::string& content) {
  return read_elf_kernel(Scratch().write("vmlinuz", content));
}

TEST(KernelFile, GivesItsProgramHoweverThatIsPacked) {
  EXPECT_EQ(elf_kernel_in(elf_program), elf_program);
  for (const char* filter : {"gzip", "lz4", "xz", "zstd"}) {
    EXPECT_EQ(elf_kernel_in(bz_image_of(packed_with(filter, elf_program))), elf_program) << filter;
  }
}

TEST(KernelFile, OneThatCannotBeUsedIsNamedWithTheCause) {
  const std::string packed = packed_with("xz", elf_program);
  const std::string image = bz_image_of(packed);
  for (const std::string& content :
       {std::string(), std::string(5000, 'x'), image.substr(0, 2200)}) {
    EXPECT_THAT(problem(elf_kernel_in(content)), HasSubstr("vmlinuz: it is not a whole Linux"));
  }
  EXPECT_THAT(problem(elf_kernel_in(bz_image_of(packed.substr(0, 40)))), HasSubstr("damaged"));
  EXPECT_THAT(problem(elf_kernel_in(bz_image_of(packed_with("bzip2", elf_program)))),
              HasSubstr("not compressed with"));
}

std::vector<std::string> warnings_for(const HostSettings& settings) {
  Checkup checkup;
  advise_on_host(settings, checkup);
  EXPECT_TRUE(checkup.ok());
  std::vector<std::string> rows;
  for (const Checkup::Check& check : checkup.checks)
    rows.push_back(check.name + ": " + check.detail);
  return rows;
}

TEST(HostAdvice, EachWeakSettingGetsItsOwnWarning) {
  EXPECT_THAT(warnings_for({}), ElementsAre());
  EXPECT_THAT(warnings_for({.has_smt = true}), ElementsAre(HasSubstr("smt: ")));
  EXPECT_THAT(warnings_for({.merges_pages = true}), ElementsAre(HasSubstr("page merging: ")));
  EXPECT_THAT(warnings_for({.may_swap_guests = true}), ElementsAre(HasSubstr("swap: ")));
  EXPECT_THAT(warnings_for({.open_cpu_flaws = {"l1tf", "mds"}}),
              ElementsAre(HasSubstr("mitigate l1tf, mds")));
  EXPECT_THAT(warnings_for({.changeable_paths = {"/opt"}}), ElementsAre(HasSubstr("change /opt")));
}

std::int64_t mebibytes_on_host(const std::string& runtimes) {
  return memory_on_host(spec_of(policy_of("runtime: " + runtimes)), {256 * mib}).count / mib;
}

TEST(MachineMemory, IsTheLimitWithAKernelAndAMonitor) {
  EXPECT_EQ(mebibytes_on_host("[runsc, runc, kata]"), 256);
  EXPECT_EQ(mebibytes_on_host("firecracker"), 448);
  EXPECT_EQ(mebibytes_on_host("qemu"), 640);
  EXPECT_EQ(mebibytes_on_host("[runsc, qemu-emulated, firecracker]"), 640);
}

TEST(MachineMemory, ARunWaitsUntilItsWholeMachineFits) {
  TestServer server({.service = {.max_running = 4, .max_memory = 2 * (448 * mib) - 1},
                     .policy = policy_of("runtime: firecracker")});
  const Json run{{"code", "wait go"}};
  auto first = std::async(std::launch::async, [&] { return server.post("/v1/runs", run); });
  auto second = std::async(std::launch::async, [&] { return server.post("/v1/runs", run); });
  EXPECT_TRUE(server.metric_becomes("mayfly_queued", 1));
  server.host.open_gate("go");
  EXPECT_EQ(first.get().status, 200);
  EXPECT_EQ(second.get().status, 200);
}

TEST(MachineMemory, ASessionReservesItsWholeMachineAndLeavesRoomForAnother) {
  const auto status_with = [](std::int64_t max_memory) {
    const TestServer server(
        {.service = {.max_memory = max_memory}, .policy = policy_of("runtime: qemu")});
    return server.post("/v1/sessions", Json::object()).status;
  };
  EXPECT_EQ(status_with(2 * (640 * mib)), 201);
  EXPECT_EQ(status_with(2 * (640 * mib) - 1), 503);
}

TEST(StartLimit, IsTheRuntimesOwn) {
  EXPECT_EQ(traits_of("runsc").start_limit, 20s);
  for (const char* runtime : {"firecracker", "qemu", "qemu-emulated", "kata"}) {
    EXPECT_EQ(traits_of(spec_of(policy_of("own_kernel: [kata]")), runtime).start_limit, 60s);
  }
}

// A sandbox whose supervisor never says anything.
class SilentLease : public local::LocalLease {
 public:
  SilentLease(const local::Cgroups& cgroups, SandboxSpec spec)
      : LocalLease("silent", cgroups, {std::move(spec), nullptr}),
        ends_(local::open_streams(streams()).value()) {}

 private:
  local::SandboxEnds ends_;
};

TEST(StartLimit, EndsTheWaitForAHello) {
  SandboxSpec spec = python_spec("runtime: qemu");
  spec.runtime.traits.start_limit = 0s;
  const local::Cgroups cgroups;
  Sandbox sandbox(std::make_unique<SilentLease>(cgroups, spec), {});
  std::stop_source gives_up;
  const std::jthread watchdog([&](const std::stop_token& finished) {
    if (sleep_for(10s, finished)) gives_up.request_stop();
  });
  EXPECT_EQ(problem(sandbox.await_hello(gives_up.get_token())),
            "the sandbox did not come up in time");
}

TEST(Start, NamesALackOfDescriptors) {
  if (!can_limit_descriptors) GTEST_SKIP() << "the sanitizer needs descriptors";
  SandboxSpec spec = python_spec("runtime: qemu");
  spec.runtime.traits.start_limit = 0s;
  const local::Cgroups cgroups;
  auto lease = std::make_unique<SilentLease>(cgroups, spec);
  std::optional<Sandbox> sandbox;
  {
    const DescriptorLimit limit;
    sandbox.emplace(std::move(lease), Network());
  }
  EXPECT_THAT(problem(sandbox->await_hello({})), HasSubstr("no file descriptor left"));
}

}  // namespace
}  // namespace mayfly::microvm

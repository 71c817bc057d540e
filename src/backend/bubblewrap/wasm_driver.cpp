#include <filesystem>
#include <thread>

#include "backend/bubblewrap/bubblewrap.hpp"
#include "backend/bubblewrap/command.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "policy/wasi.hpp"

namespace mayfly::bubblewrap {
namespace {

namespace fs = std::filesystem;

constexpr const char* wasm_runtime_name = "wasm";

Expected<std::string> find_wasmer() {
  std::error_code is_missing;
  std::string path = fs::canonical(find_program("wasmer"), is_missing);
  if (!is_missing) return path;
  return fail("runtime_missing", "the runtime wasm needs the program wasmer, which is not on PATH",
              "Install wasmer 7 or later, from wasmer.io or conda-forge.");
}

// wasmer sizes its own thread pools by the host's cores.
std::int64_t wasmer_tasks() { return 16 + 3 * std::int64_t{std::thread::hardware_concurrency()}; }

// A packaged wasmer finds its libraries beside its own folder.
fs::path libraries_of(const fs::path& wasmer) { return wasmer.parent_path().parent_path() / "lib"; }

void bind_read_only(wire::Texts& arguments, const std::string& source, const fs::path& target) {
  // Without --dir, bwrap would make the folders above the target for their owner alone.
  arguments.insert(arguments.end(),
                   {"--dir", target.parent_path(), "--ro-bind-try", source, target});
}

// The root holds the host's programs and libraries, and two files from the sandbox's folder.
Expected<wire::Texts> make_root(const std::string& folder) {
  const std::string hosts = folder + "/hosts";
  const auto wrote_hosts = create_file(hosts, "127.0.0.1 localhost sandbox\n", 0644);
  if (!wrote_hosts) return failure(wrote_hosts);
  const std::string prologue = folder + "/prologue.c";
  const auto wrote_prologue = create_file(prologue, wasi::prologue, 0644);
  if (!wrote_prologue) return failure(wrote_prologue);
  const auto wasmer = find_wasmer();
  if (!wasmer) return failure(wasmer);

  wire::Texts arguments;
  for (const char* path : {"/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache"}) {
    bind_read_only(arguments, path, path);
  }
  bind_read_only(arguments, hosts, "/etc/hosts");
  bind_read_only(arguments, prologue, wasi::prologue_path);
  bind_read_only(arguments, libraries_of(*wasmer), libraries_of(wasi::wasmer_path));
  bind_read_only(arguments, *wasmer, wasi::wasmer_path);
  arguments.insert(arguments.end(), {"--dir", "/home"});
  return arguments;
}

class WasmDriver : public local::ProgramDriver {
 public:
  Expected<std::string> check(const PolicySpec& policy, const std::stop_token& /*stop*/) override {
    if (!policy.filesystem.read_only || !policy.capabilities.empty() ||
        !policy.network.allow.empty()) {
      return local::unsupported(wasm_runtime_name, "a writable root, capabilities or a network");
    }
    if (!policy.filesystem.scratch.empty()) {
      return local::unsupported(wasm_runtime_name, "more scratch folders");
    }
    const auto bwrap = find_bwrap(wasm_runtime_name);
    if (!bwrap) return failure(bwrap);
    return find_wasmer();
  }

  [[nodiscard]] bool uses_images() const override { return false; }

  [[nodiscard]] wire::Confinement::Work supervisor_work() const override {
    return work_after_bwrap();
  }

  [[nodiscard]] local::CgroupLimits cgroup_limits(const SandboxSpec& spec) const override {
    return local::cgroup_limits_of(spec, bwrap_tasks + wasmer_tasks());
  }

  Expected<void> start(const SandboxSpec& spec, const local::Instance& instance,
                       local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    const auto root_arguments = make_root(instance.folder);
    if (!root_arguments) return failure(root_arguments);
    keeper.start(
        {.argv = command(spec, instance, *root_arguments), .joins = instance.cgroup_join_files});
    return {};
  }
};

}  // namespace

std::unique_ptr<local::Driver> make_wasm_driver() { return std::make_unique<WasmDriver>(); }

}  // namespace mayfly::bubblewrap

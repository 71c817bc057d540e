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

Expected<std::string> find_wasmer() {
  std::error_code missing;
  std::string path = fs::canonical(find_program("wasmer"), missing);
  if (!missing) return path;
  return fail("runtime_missing", "the runtime wasm needs the program wasmer, which is not on PATH",
              "Install wasmer 7 or later, from wasmer.io or conda-forge.");
}

class WasmDriver : public local::Driver {
 public:
  Expected<std::string> check(const PolicySpec& policy, const std::stop_token& /*stop*/) override {
    if (!policy.filesystem.read_only || !policy.capabilities.empty() ||
        !policy.network.allow.empty())
      return local::unsupported(policy, "a writable root, capabilities or a network");
    return find_bwrap("wasm").and_then([](auto&& /*bwrap*/) { return find_wasmer(); });
  }

  [[nodiscard]] bool uses_images() const override { return false; }

  void prepare(local::Plan& plan, wire::Leftovers& /*leftovers*/) const override {
    prepare_for_bwrap(plan);
    // wasmer sizes its own thread pools by the host's cores.
    local::add_tasks(plan, 16 + 3 * std::int64_t{std::thread::hardware_concurrency()});
  }

  Expected<void> start(const local::Plan& plan, local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    const std::string hosts = plan.folder + "/hosts";
    const std::string prologue = plan.folder + "/prologue.c";
    const auto wasmer = create_file(hosts, "127.0.0.1 localhost sandbox\n", 0644)
                            .and_then([&] { return create_file(prologue, wasi::prologue, 0644); })
                            .and_then(find_wasmer);
    if (!wasmer) return failure(wasmer);
    wire::Texts root;
    const auto lend = [&](const std::string& source, const fs::path& target) {
      // bwrap would make the folders above it for their owner alone.
      root.insert(root.end(), {"--dir", target.parent_path(), "--ro-bind-try", source, target});
    };
    for (const char* path : {"/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache"})
      lend(path, path);
    lend(hosts, "/etc/hosts");
    lend(prologue, wasi::prologue_path);
    // A packaged wasmer finds its libraries beside its own folder.
    const auto libraries = [](const fs::path& program) {
      return program.parent_path().parent_path() / "lib";
    };
    lend(libraries(*wasmer), libraries(wasi::wasmer_path));
    lend(*wasmer, wasi::wasmer_path);
    root.insert(root.end(), {"--dir", "/home"});
    keeper.start({command(find_program("bwrap"), plan, root), plan.joins});
    return {};
  }
};

}  // namespace

std::unique_ptr<local::Driver> make_wasm_driver() { return std::make_unique<WasmDriver>(); }

}  // namespace mayfly::bubblewrap

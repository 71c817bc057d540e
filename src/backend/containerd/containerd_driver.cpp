#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "backend/common/owner.hpp"
#include "backend/containerd/client.hpp"
#include "backend/containerd/containerd.hpp"
#include "backend/containerd/messages.hpp"
#include "backend/oci/spec.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::containerd {
namespace {

constexpr const char* standard_shim = "io.containerd.runc.v2";
constexpr std::string_view shim_name_prefix = "io.containerd.";

// Encodes a command as wire::Leftovers has it, with a NUL after every word.
std::string encode_command(const wire::Texts& words) {
  std::string encoded;
  for (const std::string& word : words) {
    encoded += word;
    encoded += '\0';
  }
  return encoded;
}

Expected<void> make_fifo(const std::string& path, int access, Fd& end) {
  if (mkfifo(path.c_str(), 0600) != 0) return unwritable(path);
  Fd opened(open(path.c_str(), access | O_NONBLOCK | O_CLOEXEC));
  if (!opened) return unwritable(path);
  end = std::move(opened);
  return {};
}

Expected<void> make_fifos(const Fifos& paths, local::Streams& streams) {
  // mayfly's end of the input is open for reading too, so that no write raises SIGPIPE.
  auto made = make_fifo(paths.input, O_RDWR, streams.input);
  if (made) made = make_fifo(paths.output, O_RDONLY, streams.output);
  if (made) made = make_fifo(paths.errors, O_RDONLY, streams.errors);
  return made;
}

Expected<Overlay> make_writable_root(const local::Instance& instance) {
  const std::string& folder = instance.folder;
  if (folder.find_first_of(",:\\") != std::string::npos) {
    return fail("cache_unusable",
                "containerd can mount no writable root or new scratch folder from " + quote(folder),
                "Set MAYFLY_CACHE to a path with no comma, colon or backslash.");
  }
  Overlay overlay{
      .lower = instance.image->root(), .upper = folder + "/upper", .work = folder + "/work"};
  if (mkdir(overlay.upper.c_str(), 0755) != 0) return unwritable(folder);
  if (chmod(overlay.upper.c_str(), 0755) != 0) return unwritable(folder);
  if (mkdir(overlay.work.c_str(), 0755) != 0) return unwritable(folder);
  return overlay;
}

// Returns a script that starts runsc with --network=none, since the shim passes no flags of ours.
// The script is never swept, because containerd needs it to remove a container.
Expected<std::string> wrap_without_network(const std::string& runsc) {
  const auto write_script = [&](const std::string& folder) -> Expected<void> {
    // With this link, the script needs no path that would have to be quoted.
    if (symlink(runsc.c_str(), (folder + "/runsc.real").c_str()) != 0) return unwritable(folder);
    return create_file(folder + "/runsc", "#!/bin/sh\nexec \"$0.real\" --network=none \"$@\"\n",
                       0700);
  };
  const auto folder = cache::find_or_fill("scripts", cache::name_for(runsc), write_script);
  if (!folder) return failure(folder);
  return folder->path + "/runsc";
}

class ContainerdDriver : public local::ProgramDriver {
 public:
  ContainerdDriver(std::string runtime, const RunnerOptions& options)
      : runtime_(std::move(runtime)), traits_(traits_of(runtime_)), client_(options) {}

  Expected<std::string> check(const PolicySpec& /*policy*/, const std::stop_token& stop) override {
    const auto is_root = local::require_root("--engine containerd");
    if (!is_root) return failure(is_root);
    const auto reply = client_.call({.method = "version.v1.Version/Version", .stop = stop});
    if (!reply) return failure(reply);
    const auto shim = choose_shim();
    if (!shim) return failure(shim);
    return fmt::format("containerd {} at {}, through {}", printable(read_version(*reply)),
                       client_.socket_path(), shim->name);
  }

  Expected<void> ping() override {
    const auto reply = client_.call({.method = "version.v1.Version/Version", .timeout = 3s});
    if (!reply) return failure(reply);
    return {};
  }

  [[nodiscard]] bool has_found_engine() const override { return client_.was_found(); }

  // containerd removes nothing by itself, and the keeper speaks no gRPC, so it runs ctr.
  void add_leftovers(const std::string& name, wire::Leftovers& leftovers) const override {
    const std::string path = find_program("ctr");
    if (path.empty()) return;
    const std::string ctr = encode_command({path, "--address", client_.socket_path(), "--namespace",
                                            own_namespace, "--connect-timeout", "2s"});
    leftovers.commands = {ctr + encode_command({"tasks", "delete", "--force", name}),
                          ctr + encode_command({"containers", "delete", name})};
  }

  Expected<void> start(const SandboxSpec& spec, const local::Instance& instance,
                       local::Keeper& /*keeper*/, local::Streams& streams,
                       const std::stop_token& stop) override {
    const Fifos fifos{.input = instance.folder + "/stdin",
                      .output = instance.folder + "/stdout",
                      .errors = instance.folder + "/stderr"};
    auto made = make_fifos(fifos, streams);
    if (!made) return made;
    const auto shim = prepare_shim();
    if (!shim) return failure(shim);

    std::string root = instance.image->root();
    std::optional<Overlay> overlay;
    if (local::needs_own_root(spec, instance)) {
      const auto writable = make_writable_root(instance);
      if (!writable) return failure(writable);
      overlay = *writable;
      // containerd mounts the overlay at this path in its bundle.
      root = "rootfs";
    }

    const Container container{.name = instance.name,
                              .labels = owner_labels(instance.lifetime),
                              .image = images::full_name(instance.image->name),
                              .shim = *shim,
                              .oci_spec = dump(oci::runtime_spec(spec, instance, root))};
    const std::vector<Rpc> steps{
        {"containers.v1.Containers/Create", create_container_request(container), stop},
        {"tasks.v1.Tasks/Create", create_task_request(instance.name, fifos, overlay), stop},
        {"tasks.v1.Tasks/Start", request_by_name(instance.name), stop}};
    for (const Rpc& step : steps) {
      const auto reply = client_.call(step);
      if (!reply) return failure(reply);
    }
    return {};
  }

  bool remove(const std::string& name, const local::Cgroups& cgroups) override {
    // Killing through the cgroup is cheaper, since containerd would start the runtime's program.
    cgroups.kill_all(name);
    const auto ended = call_unless_gone("tasks.v1.Tasks/Wait", request_by_name(name), 1s);
    if (!ended) kill_task(name);
    return delete_records(name).has_value();
  }

  Expected<std::vector<std::string>> sweep() override {
    // Each of these names that containerd still has gets another removal, and the rest are gone.
    const std::set<std::string> failed = copy_failed_removals();
    const auto listed = client_.call({.method = "containers.v1.Containers/List"});
    if (!listed) return failure(listed);
    forget_failed_removals(failed);
    std::vector<std::string> removed;
    std::optional<Error> last_error;
    for (const Container& container : read_containers(*listed)) {
      if (!is_abandoned(container.labels) && !failed.contains(container.name)) continue;
      kill_task(container.name);
      const auto deleted = delete_records(container.name);
      if (deleted) {
        removed.push_back(container.name);
      } else {
        last_error = deleted.error();
      }
    }
    if (last_error) return Failure(*last_error);
    return removed;
  }

 private:
  [[nodiscard]] Expected<Shim> choose_shim() const {
    if (traits_.is_containerd_default) return Shim{.name = standard_shim};
    const bool policy_names_a_shim = runtime_.starts_with(shim_name_prefix);
    if (policy_names_a_shim) return Shim{.name = runtime_};
    if (traits_.is_gvisor() || traits_.shares_kernel()) {
      const auto program = local::require_program(runtime_, runtime_, runtime_);
      if (!program) return failure(program);
      return Shim{.name = standard_shim, .program = *program};
    }
    const auto own_shim =
        local::require_program(runtime_, fmt::format("containerd-shim-{}-v2", runtime_), runtime_);
    if (!own_shim) return failure(own_shim);
    return Shim{.name = fmt::format("{}{}.v2", shim_name_prefix, runtime_)};
  }

  [[nodiscard]] Expected<Shim> prepare_shim() const {
    auto shim = choose_shim();
    if (!shim || shim->program.empty() || !traits_.is_gvisor()) return shim;
    const auto script = wrap_without_network(shim->program);
    if (!script) return failure(script);
    shim->program = *script;
    return shim;
  }

  [[nodiscard]] Expected<std::string> call_unless_gone(const char* method,
                                                       const std::string& request,
                                                       Millis timeout = {}) const {
    return client_.call(
        {.method = method, .request = request, .timeout = timeout, .may_be_gone = true});
  }

  // A failure here shows when the task is deleted.
  void kill_task(const std::string& name) const {
    std::ignore = call_unless_gone("tasks.v1.Tasks/Kill", kill_all_request(name, SIGKILL));
    std::ignore = call_unless_gone("tasks.v1.Tasks/Wait", request_by_name(name));
  }

  Expected<void> delete_records(const std::string& name) {
    auto deleted = call_unless_gone("tasks.v1.Tasks/Delete", request_by_name(name));
    if (deleted)
      deleted = call_unless_gone("containers.v1.Containers/Delete", request_by_name(name));
    const std::lock_guard lock(mutex_);
    if (!deleted) {
      failed_removals_.insert(name);
      return failure(deleted);
    }
    failed_removals_.erase(name);
    return {};
  }

  std::set<std::string> copy_failed_removals() {
    const std::lock_guard lock(mutex_);
    return failed_removals_;
  }

  void forget_failed_removals(const std::set<std::string>& names) {
    const std::lock_guard lock(mutex_);
    for (const std::string& name : names) failed_removals_.erase(name);
  }

  const std::string runtime_;
  const RuntimeTraits traits_;
  const Client client_;
  std::mutex mutex_;
  std::set<std::string> failed_removals_;
};

}  // namespace

std::unique_ptr<local::Driver> make_driver(const std::string& runtime,
                                           const RunnerOptions& options) {
  return std::make_unique<ContainerdDriver>(runtime, options);
}

}  // namespace mayfly::containerd

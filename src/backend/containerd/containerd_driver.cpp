#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>

#include "backend/containerd/client.hpp"
#include "backend/containerd/containerd.hpp"
#include "backend/oci/spec.hpp"
#include "backend/owner.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

// The field numbers are those of containerd's api/services/{containers,tasks}/v1 and api/types.
namespace mayfly::containerd {
namespace {

constexpr const char* runc_shim = "io.containerd.runc.v2";

std::string any(const char* type, const std::string& value) {
  return message({{1, type}, {2, value}});
}

std::string command(const wire::Texts& words) {
  std::string joined;
  for (const std::string& word : words) joined.append(word).append(1, '\0');
  return joined;
}

// Our end of the input is open for reading too, so that no write raises SIGPIPE.
Expected<void> make_fifos(const std::string& folder, local::Streams& streams) {
  for (const auto& [name, end, access] : {std::tuple{"/stdin", &streams.input, O_RDWR},
                                          {"/stdout", &streams.output, O_RDONLY},
                                          {"/stderr", &streams.errors, O_RDONLY}}) {
    const std::string path = folder + name;
    end->reset(mkfifo(path.c_str(), 0600) == 0 ? open(path.c_str(), access | O_NONBLOCK | O_CLOEXEC)
                                               : -1);
    if (!*end) return unwritable(path);
  }
  return {};
}

Expected<std::string> writable_root(const local::Plan& plan) {
  const std::string& at = plan.folder;
  if (at.find_first_of(",:\\") != std::string::npos) {
    return fail("cache_unusable", "containerd can mount no writable root from " + quote(at),
                "Set MAYFLY_CACHE to a path with no comma, colon or backslash.");
  }
  if (mkdir((at + "/upper").c_str(), 0755) != 0 || chmod((at + "/upper").c_str(), 0755) != 0 ||
      mkdir((at + "/work").c_str(), 0755) != 0)
    return unwritable(at);
  return message({{1, "overlay"},
                  {2, "overlay"},
                  {4, "lowerdir=" + plan.image->root()},
                  {4, "upperdir=" + at + "/upper"},
                  {4, "workdir=" + at + "/work"}});
}

// The shim passes no flags of ours, so it gets a script. That is never swept, since containerd
// needs it to remove a container. The link spares the script a path to quote.
Expected<std::string> without_network(const std::string& runsc) {
  const auto write = [&](const std::string& folder) -> Expected<void> {
    if (symlink(runsc.c_str(), (folder + "/runsc.real").c_str()) != 0) return unwritable(folder);
    return create_file(folder + "/runsc", "#!/bin/sh\nexec \"$0.real\" --network=none \"$@\"\n",
                       0700);
  };
  return cache::find_or_fill("scripts", sha256(runsc).substr(0, 24), write)
      .map([](const cache::Held& held) { return held.path + "/runsc"; });
}

class ContainerdDriver : public local::Driver {
 public:
  ContainerdDriver(std::string runtime, const RunnerOptions& options)
      : runtime_(std::move(runtime)), client_(options) {}

  Expected<std::string> check(const PolicySpec& /*policy*/, const std::stop_token& stop) override {
    const auto reply = local::need_root("--engine containerd").and_then([&] {
      return client_.call({"version.v1.Version/Version", "", stop});
    });
    if (!reply) return failure(reply);
    return choose_shim().map([&](const Shim& shim) {
      return fmt::format("containerd {} at {}, through {}", printable(field_of(*reply, 1)),
                         client_.socket_path(), shim.name);
    });
  }

  Expected<void> ping() override {
    return client_.call({"version.v1.Version/Version", "", {}, 3s}).map([](auto&& /*version*/) {});
  }

  [[nodiscard]] bool has_found_engine() const override { return client_.was_found(); }

  // containerd removes nothing by itself, and the keeper speaks no gRPC.
  void prepare(local::Plan& plan, wire::Leftovers& leftovers) const override {
    const std::string ctr = find_program("ctr");
    if (ctr.empty()) return;
    const std::string start = command({ctr, "--address", client_.socket_path(), "--namespace",
                                       own_namespace, "--connect-timeout", "2s"});
    leftovers.commands = {start + command({"tasks", "delete", "--force", plan.name}),
                          start + command({"containers", "delete", plan.name})};
  }

  Expected<void> start(const local::Plan& plan, local::Keeper& /*keeper*/, local::Streams& streams,
                       const std::stop_token& stop) override {
    const bool read_only = plan.policy.filesystem.read_only;
    std::vector<Field> task{{1, plan.name},
                            {4, plan.folder + "/stdin"},
                            {5, plan.folder + "/stdout"},
                            {6, plan.folder + "/stderr"}};
    const auto runtime = make_fifos(plan.folder, streams).and_then([&] { return runtime_field(); });
    if (!runtime) return failure(runtime);
    if (!read_only) {
      const auto root = writable_root(plan);
      if (!root) return failure(root);
      task.emplace_back(3, *root);
    }
    const Json spec = oci::runtime_spec(plan, read_only ? plan.image->root() : "rootfs");
    std::vector<Field> container{
        {1, plan.name},
        {3, images::full_name(plan.image->name)},
        {4, *runtime},
        {5, any("types.containerd.io/opencontainers/runtime-spec/1/Spec", dump(spec))}};
    for (const auto& [key, value] :
         owner_labels(std::chrono::seconds(plan.confinement.lifetime_seconds)))
      container.emplace_back(2, message({{1, key}, {2, value}}));
    for (const Rpc& rpc :
         {Rpc{"containers.v1.Containers/Create", message({{1, message(container)}}), stop},
          Rpc{"tasks.v1.Tasks/Create", message(task), stop},
          Rpc{"tasks.v1.Tasks/Start", message({{1, plan.name}}), stop}}) {
      if (const auto done = client_.call(rpc); !done) return failure(done);
    }
    return {};
  }

  bool remove(const std::string& name, const local::Cgroups& cgroups) override {
    // containerd would start the runtime's program to do that.
    cgroups.kill_all(name);
    return remove_records(name, true).has_value();
  }

  Expected<std::vector<std::string>> sweep() override {
    const auto listed = client_.call({"containers.v1.Containers/List"});
    if (!listed) return failure(listed);
    Expected<std::vector<std::string>> removed;
    for (const std::string& container : fields_of(*listed, 1)) {
      Labels labels;
      for (const std::string& label : fields_of(container, 2))
        labels[field_of(label, 1)] = field_of(label, 2);
      const std::string name = field_of(container, 1);
      if (!is_abandoned(labels) && !was_left(name)) continue;
      if (const auto gone = remove_records(name, false); !gone) removed = failure(gone);
      if (removed) removed->push_back(name);
    }
    return removed;
  }

 private:
  struct Shim {
    std::string name;
    std::string program;  // for runc's shim to start; empty for its own choice
  };

  [[nodiscard]] Expected<Shim> choose_shim() const {
    if (runtime_ == "runc") return Shim{runc_shim, ""};
    if (runtime_.starts_with("io.containerd.")) return Shim{runtime_, ""};
    if (traits_of(runtime_).is_gvisor() || traits_of(runtime_).shares_kernel())
      return local::need_program(runtime_, runtime_, runtime_).map([](const std::string& path) {
        return Shim{runc_shim, path};
      });
    return local::need_program(runtime_, fmt::format("containerd-shim-{}-v2", runtime_), runtime_)
        .map([&](auto&& /*path*/) {
          return Shim{fmt::format("io.containerd.{}.v2", runtime_), ""};
        });
  }

  [[nodiscard]] Expected<std::string> runtime_field() const {
    auto shim = choose_shim();
    if (!shim) return failure(shim);
    if (shim->program.empty()) return message({{1, shim->name}});
    if (traits_of(runtime_).is_gvisor()) {
      const auto script = without_network(shim->program);
      if (!script) return failure(script);
      shim->program = *script;
    }
    return message(
        {{1, shim->name}, {2, any("containerd.runc.v1.Options", message({{6, shim->program}}))}});
  }

  Expected<void> remove_records(const std::string& name, bool killed) {
    const auto call = [&](const char* method, const std::string& more = "", Millis timeout = {}) {
      return client_.call({method, message({{1, name}}) + more, {}, timeout, true});
    };
    if (!killed || !call("tasks.v1.Tasks/Wait", "", 1s)) {
      std::ignore = call("tasks.v1.Tasks/Kill", message({{3, std::uint32_t{SIGKILL}}, {4, 1U}}));
      std::ignore = call("tasks.v1.Tasks/Wait");
    }
    const auto gone = call("tasks.v1.Tasks/Delete").and_then([&](auto&& /*exit*/) {
      return call("containers.v1.Containers/Delete");
    });
    const std::lock_guard lock(mutex_);
    left_.erase(name);
    if (gone) return {};
    left_.insert(name);
    return failure(gone);
  }

  bool was_left(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return left_.contains(name);
  }

  const std::string runtime_;
  const Client client_;
  std::mutex mutex_;
  std::set<std::string> left_;  // ours, whose removal failed
};

}  // namespace

std::unique_ptr<local::Driver> make_driver(const std::string& runtime,
                                           const RunnerOptions& options) {
  return std::make_unique<ContainerdDriver>(runtime, options);
}

}  // namespace mayfly::containerd

#include "backend/local/local_backend.hpp"

#include <fmt/core.h>

#include <atomic>

#include "backend/filter.hpp"
#include "backend/gvisor.hpp"
#include "backend/local/sandbox.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/gate.hpp"
#include "base/log.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::local {
namespace {

wire::Texts environment_of(const PolicySpec& policy, const images::Image* image) {
  Environment env = image_environment(image != nullptr ? image->settings.env : wire::Texts());
  for (const auto& [name, value] : guest_environment(policy)) {
    if (!runs_modules(policy) || !policy.env.contains(name)) env[name] = value;
  }
  return entries_of(env);
}

Expected<void> fit_limits(const PolicySpec& policy, const Cgroups& cgroups, Fit& fit) {
  for (const char* limit : {"memory", "swap", "cpus", "processes"}) {
    if (cgroups.can_limit(limit)) continue;
    const char* cure =
        cgroups.version() == 2
            ? "Start mayfly in a leaf of a cgroup that has the controller delegated: with "
              "`systemd-run --user --scope`, or in a unit with Delegate=yes and DelegateSubgroup="
        : geteuid() == 0 ? "Enable the controller (boot with cgroup_enable=memory swapaccount=1)"
                         : "This host has cgroup v1, so run mayfly as root";
    auto waived = go_without(policy, limit, "this user can make no cgroup that has it", cure, fit);
    if (!waived) return waived;
  }
  return {};
}

class LocalBackend : public Backend {
 public:
  LocalBackend(PolicySpec policy, std::unique_ptr<Driver> driver, images::Sources sources,
               const RunnerOptions& options)
      : policy_(std::move(policy)),
        images_(std::move(sources), options.on_pull_progress),
        site_{std::move(driver)} {}

  Expected<std::unique_ptr<Lease>> launch(const Launch& launch,
                                          const std::stop_token& stop) override {
    const auto turn = launches_.enter(stop);
    if (!turn || !site_.remover.wait_for_room(stop)) return cancelled();
    const auto image = set_up(stop).and_then([&] { return image_of(launch.language, stop); });
    if (!image) return failure(image);
    Plan plan = plan_for(policy_, fit_, image->get(), launch.lifetime);
    plan.name = "mayfly-" + random_hex(8);
    plan.layer = site_.programs.path + "/layer";
    plan.confinement.filter = filter_;
    plan.cgroup_path = site_.cgroups->path(plan.name);
    plan.joins = site_.cgroups->joins(plan.name);
    SandboxFacts facts{plan.name,
                       fit_.runtime,
                       *image ? (*image)->name : "of the host's programs",
                       *image ? (*image)->settings.id : "",
                       launch.warnings,
                       fit_.unenforced};
    facts.warnings.insert(facts.warnings.end(), fit_.warnings.begin(), fit_.warnings.end());
    auto sandbox = std::make_unique<Sandbox>(site_, std::move(facts), *image);
    return sandbox->start(std::move(plan), stop).map([&] {
      return std::unique_ptr<Lease>(std::move(sandbox));
    });
  }

  bool is_current(const std::string& language, const SandboxFacts& facts,
                  const std::stop_token& stop) override {
    return !site_.driver->uses_images() ||
           images_.is_current(policy_.languages.at(language), facts.image_id, stop);
  }

  bool compile_bytecode(const std::string& language, const SandboxFacts& facts,
                        const std::stop_token& stop) override {
    return images_.compile_bytecode(policy_.languages.at(language), facts.image, stop);
  }

  Expected<void> ping() override {
    if (!is_set_up_) {
      Fit fit;
      auto usable = check_runtime({}).and_then([&] { return fit_limits(policy_, Cgroups(), fit); });
      if (!usable) return usable;
    }
    return site_.driver->ping();
  }

  Expected<void> check_runtime(const std::stop_token& stop) override {
    return site_.driver->check(policy_, stop).map([](auto&& /*found*/) {});
  }

  [[nodiscard]] bool has_found_engine() const override { return site_.driver->has_found_engine(); }

  void examine(Checkup& checkup) override {
    const std::string& runtime = policy_.runtimes.front();
    const auto found = site_.driver->check(policy_, {});
    if (!checkup.passes("runtime", found)) return;
    const std::string_view weakness = traits_of(policy_, runtime).weakness;
    checkup.checks.push_back(
        {"runtime", weakness.empty() ? "ok" : "warning",
         fmt::format("{} ({}){}{}", runtime, *found, weakness.empty() ? "" : ", which ", weakness),
         weakness.empty()
             ? ""
             : "For code from strangers, put runsc or qemu first in the policy's `runtime`."});
    if (traits_of(runtime).is_gvisor()) gvisor::examine_version(runtime, checkup);
    const Cgroups cgroups;
    if (Fit fit; checkup.passes("cgroups", fit_limits(policy_, cgroups, fit)))
      checkup.add_cgroups(std::to_string(cgroups.version()), fit);
    for (const auto& [name, language] : policy_.languages) {
      const auto image =
          site_.driver->uses_images() ? images_.peek(language) : "the host's programs";
      if (image) checkup.add_image(name, *image);
      if (checkup.passes("image " + name, image)) continue;
      if (image.error().code == "image_missing" && language.packages.empty())
        checkup.checks.back().status = "warning";
    }
  }

 private:
  // Once it has worked, what it sets never changes.
  Expected<void> set_up(const std::stop_token& stop) {
    const std::lock_guard lock(mutex_);
    if (is_set_up_) return {};
    if (auto found = check_runtime(stop); !found) return found;
    const std::int64_t cores = std::max(1U, std::thread::hardware_concurrency());
    fit_ = {policy_.runtimes.front(),
            std::min(policy_.limits.nano_cpus, cores * nano_per_cpu),
            false,
            {},
            {}};
    site_.cgroups.emplace().make_parents();
    if (auto fitted = fit_limits(policy_, *site_.cgroups, fit_); !fitted) return fitted;
    auto programs = install_programs();
    if (!programs) return failure(programs);
    site_.programs = std::move(*programs);
    auto filter = traits_of(policy_, fit_.runtime).has_own_kernel()
                      ? ""
                      : compile_filter(policy_.capabilities);
    if (!filter) return failure(filter);
    filter_ = std::move(*filter);
    sweeper_ = std::jthread([this](const std::stop_token& until) { keep_sweeping(until); });
    is_set_up_ = true;
    return {};
  }

  Expected<images::ImagePtr> image_of(const std::string& language, const std::stop_token& stop) {
    return site_.driver->uses_images() ? images_.get(policy_.languages.at(language), stop)
                                       : nullptr;
  }

  void keep_sweeping(const std::stop_token& stop) const {
    do {
      for (const auto& removed : {sweep_sandboxes(), site_.driver->sweep()}) {
        if (removed && !removed->empty())
          log::info(fmt::format("swept {} sandboxes", removed->size()));
      }
    } while (sleep_for(60s, stop));
  }

  const PolicySpec policy_;
  images::Finder images_;
  Site site_;
  Gate launches_{max_launches()};
  std::mutex mutex_;
  std::atomic<bool> is_set_up_ = false;
  Fit fit_;
  std::string filter_;
  std::jthread sweeper_;
};

}  // namespace

Plan plan_for(const PolicySpec& policy, const Fit& fit, const images::Image* image,
              std::chrono::seconds lifetime) {
  const Limits& limits = policy.limits;
  const Filesystem& sizes = policy.filesystem;
  const std::int64_t quota = fit.nano_cpus / (nano_per_cpu / wire::cpu_period);
  const auto enforced = [&](const char* limit, std::int64_t value) {
    return fit.unenforced.contains(limit) ? std::nullopt : std::optional(value);
  };
  return {policy,
          "",
          "",
          "",
          image,
          {.lifetime_seconds = lifetime.count(),
           .env = environment_of(policy, image),
           .filter = {},
           .uid = policy.user.uid,
           .gid = policy.user.gid,
           .capabilities = static_cast<wire::Number>(capability_bits(policy)),
           .read_only = sizes.read_only,
           .workspace_bytes = sizes.workspace.count,
           .tmp_bytes = sizes.tmp.count,
           .shm_bytes = sizes.shm.count,
           .memory_bytes = limits.memory.count,
           .processes = limits.processes,
           .cpu_quota = quota},
          {enforced("memory", limits.memory.count), !fit.unenforced.contains("swap"),
           enforced("cpus", quota), enforced("processes", host_tasks(limits, fit.runtime))},
          "",
          {}};
}

std::unique_ptr<Backend> make_backend(const PolicySpec& policy, std::unique_ptr<Driver> driver,
                                      images::Sources sources, const RunnerOptions& options) {
  return std::make_unique<LocalBackend>(policy, std::move(driver), std::move(sources), options);
}

}  // namespace mayfly::local

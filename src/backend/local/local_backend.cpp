#include "backend/local/local_backend.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "backend/common/gvisor.hpp"
#include "backend/local/keeper.hpp"
#include "base/fail.hpp"
#include "base/gate.hpp"
#include "base/log.hpp"
#include "plan/resolve.hpp"
#include "policy/image_names.hpp"

namespace mayfly::local {
namespace {

constexpr Millis sweep_interval = 60s;

const char* how_to_get_controller(const Cgroups& cgroups) {
  if (cgroups.version() == 2) {
    return "Start mayfly in a leaf of a cgroup that has the controller delegated: with "
           "`systemd-run --user --scope`, or in a unit with Delegate=yes and DelegateSubgroup=";
  }
  if (geteuid() == 0) return "Enable the controller (boot with cgroup_enable=memory swapaccount=1)";
  return "This host has cgroup v1, so run mayfly as root";
}

// Describes this host, on which the runtime has been found.
HostInfo host_info_of(const std::string& runtime, const Cgroups& cgroups) {
  HostInfo host = ideal_host(runtime);
  host.cores = std::max(1U, std::thread::hardware_concurrency());
  for (const Limit limit : all_limits) {
    if (cgroups.can_enforce(limit)) continue;
    host.missing_limits[limit] = {"this user can make no cgroup that has it",
                                  how_to_get_controller(cgroups)};
  }
  return host;
}

Failure has_no_images(const std::string& runtime) {
  return fail("policy_unsupported",
              fmt::format("the runtime {} runs modules, and has no images", runtime),
              "Use a policy with a runtime such as runsc.");
}

void log_swept(const Expected<std::vector<std::string>>& removed) {
  if (removed && !removed->empty()) log::info(fmt::format("swept {} sandboxes", removed->size()));
}

class LocalBackend : public Backend {
 public:
  LocalBackend(PolicySpec policy, std::unique_ptr<Driver> driver, images::Sources sources,
               const RunnerOptions& options)
      : policy_(std::move(policy)),
        images_(std::move(sources), options.on_pull_progress),
        driver_(std::move(driver)) {}

  LocalBackend(const LocalBackend&) = delete;
  LocalBackend& operator=(const LocalBackend&) = delete;

  ~LocalBackend() override {
    // The sweeper calls the driver.
    sweeper_ = {};
    driver_->shut_down();
  }

  Expected<void> probe(const std::stop_token& stop) override {
    const auto found = driver_->check(policy_, stop);
    if (!found) return failure(found);
    return {};
  }

  Expected<SandboxSpec> find_spec(const Language& language, const std::stop_token& stop) override {
    auto found = find_spec_and_image(language, stop);
    if (!found) return failure(found);
    return std::move(found->spec);
  }

  Expected<std::unique_ptr<Lease>> launch(const SandboxSpec& spec, std::chrono::seconds lifetime,
                                          const std::stop_token& stop) override {
    Gate::Turn turn = shared_.launches.enter(stop);
    if (!turn || !shared_.remover.wait_for_room(stop)) return cancelled();
    const auto ready = set_up(stop);
    if (!ready) return failure(ready);
    auto image = cached_image_of(spec);
    if (!image) return failure(image);
    return driver_->launch(shared_, {spec, std::move(*image), lifetime}, std::move(turn), stop);
  }

  // This holds the image from its look-up on, so the launch works even if the name moves meanwhile.
  Expected<std::unique_ptr<Lease>> launch_for(const Language& language,
                                              const LaunchOptions& options,
                                              const std::stop_token& stop) override {
    // Callers that wait for an image must not keep other languages from launching.
    auto found = find_spec_and_image(language, stop);
    if (!found) return failure(found);
    Gate::Turn turn = shared_.launches.enter(stop);
    if (!turn || !shared_.remover.wait_for_room(stop)) return cancelled();
    SandboxSpec spec = with_options(std::move(found->spec), options);
    return driver_->launch(shared_, {std::move(spec), std::move(found->image), options.lifetime},
                           std::move(turn), stop);
  }

  bool is_current(const Language& language, const SandboxSpec& spec,
                  const std::stop_token& stop) override {
    if (!driver_->uses_images()) return true;
    return images_.is_current(language, spec.image.id, stop);
  }

  bool compile_bytecode(const Language& language, const SandboxSpec& spec,
                        const std::stop_token& stop) override {
    return images_.compile_bytecode(language, spec.image.name, stop);
  }

  Expected<std::optional<ImageInfo>> describe_image(const std::string& name,
                                                    const std::stop_token& stop) override {
    if (!driver_->uses_images()) return has_no_images(runtime());
    if (!is_image_name(name) && !is_image_id(name)) return std::nullopt;
    return images_.describe(short_image_name(name), stop);
  }

  Expected<std::vector<ImageInfo>> list_images(const std::stop_token& stop) override {
    if (!driver_->uses_images()) return has_no_images(runtime());
    return images_.list(stop);
  }

  Expected<void> ping() override {
    if (!is_set_up_) {
      if (auto present = probe({}); !present) return present;
      const auto limits = resolve_limits(policy_, host_info_of(runtime(), Cgroups()));
      if (!limits) return failure(limits);
    }
    return driver_->ping();
  }

  [[nodiscard]] bool has_found_engine() const override { return driver_->has_found_engine(); }

  void examine(Checkup& checkup) override {
    const auto found = driver_->check(policy_, {});
    if (found) {
      examine_runtime(*found, checkup);
    } else {
      checkup.add_failure("runtime", found.error());
    }
    driver_->examine(checkup);
    if (!found) return;
    const Cgroups cgroups;
    checkup.add_cgroups(std::to_string(cgroups.version()),
                        resolve_limits(policy_, host_info_of(runtime(), cgroups)));
    for (const auto& [name, language] : policy_.languages) examine_image(name, language, checkup);
  }

 private:
  struct SpecAndImage {
    SandboxSpec spec;
    images::ImagePtr image;  // Null if the driver uses no images.
  };

  [[nodiscard]] const std::string& runtime() const { return policy_.runtimes.front(); }

  // Prepares the host at the first launch. Once this has succeeded, what it sets never changes.
  Expected<void> set_up(const std::stop_token& stop) {
    const std::lock_guard lock(set_up_mutex_);
    if (is_set_up_) return {};
    const auto found = driver_->check(policy_, stop);
    if (!found) return failure(found);

    shared_.cgroups.emplace();
    shared_.cgroups->make_parents();
    host_ = host_info_of(runtime(), *shared_.cgroups);
    host_.can_restore = driver_->can_restore();
    const auto limits = resolve_limits(policy_, host_);
    if (!limits) return failure(limits);

    auto programs = install_programs();
    if (!programs) return failure(programs);
    shared_.programs = std::move(*programs);
    sweeper_ = std::jthread([this](const std::stop_token& until) { keep_sweeping(until); });
    is_set_up_ = true;
    return {};
  }

  Expected<SpecAndImage> find_spec_and_image(const Language& language,
                                             const std::stop_token& stop) {
    const auto ready = set_up(stop);
    if (!ready) return failure(ready);
    auto spec = resolve(policy_, language, host_);
    if (!spec) return failure(spec);
    if (!driver_->uses_images()) return SpecAndImage{std::move(*spec), nullptr};

    const auto image = images_.get(language, stop);
    if (!image) return failure(image);
    const images::CachedImage& cached = **image;
    spec->image = {.name = cached.name, .id = cached.settings.id, .env = cached.settings.env};
    return SpecAndImage{std::move(*spec), *image};
  }

  Expected<images::ImagePtr> cached_image_of(const SandboxSpec& spec) const {
    if (!driver_->uses_images()) return nullptr;
    auto image = images::find(spec.image.name);
    if (!image) return image;
    if (*image && (*image)->settings.id == spec.image.id) return image;
    return fail_retryable(
        "image_missing",
        fmt::format("the image {} was replaced or removed before the launch", spec.image.name),
        "Send the run again.");
  }

  // `description` is what the driver's check gave.
  void examine_runtime(const std::string& description, Checkup& checkup) const {
    const RuntimeTraits traits = traits_of(policy_, runtime());
    const std::string detail =
        fmt::format("{} ({}){}", runtime(), description, weakness_clause(traits));
    if (traits.weakness.empty()) {
      checkup.add_ok("runtime", detail);
    } else {
      checkup.add_warning("runtime", detail,
                          "For code from strangers, put runsc, firecracker or qemu first in the "
                          "policy's `runtime`.");
    }
    if (traits.is_gvisor()) gvisor::examine_version(runtime(), checkup);
  }

  void examine_image(const std::string& name, const Language& language, Checkup& checkup) {
    if (!driver_->uses_images()) {
      checkup.add_image(name, "the host's programs");
      return;
    }
    const auto image = images_.first_present_name(language);
    if (image) {
      checkup.add_image(name, *image);
      return;
    }
    checkup.add_failure("image " + name, image.error());
    const bool may_be_pulled = image.error().code == "image_missing" && language.packages.empty();
    if (may_be_pulled) checkup.checks.back().status = Checkup::Status::warning;
  }

  void keep_sweeping(const std::stop_token& stop) {
    do {
      log_swept(sweep_sandboxes());
      log_swept(driver_->sweep());
      // An image that was in use when it was replaced or removed is still on the disk.
      images_.forget_replaced();
      if (driver_->uses_images()) images::remove_unused();
    } while (sleep_for(sweep_interval, stop));
  }

  const PolicySpec policy_;
  images::Finder images_;
  std::unique_ptr<Driver> driver_;
  SharedResources shared_;  // It comes after the driver, which its removals use.
  std::mutex set_up_mutex_;
  std::atomic<bool> is_set_up_ = false;
  HostInfo host_;
  std::jthread sweeper_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const PolicySpec& policy, std::unique_ptr<Driver> driver,
                                      images::Sources sources, const RunnerOptions& options) {
  return std::make_unique<LocalBackend>(policy, std::move(driver), std::move(sources), options);
}

}  // namespace mayfly::local

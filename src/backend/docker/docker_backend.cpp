#include "backend/docker/docker_backend.hpp"

#include <fmt/core.h>

#include <future>

#include "backend/docker/container.hpp"
#include "backend/docker/create_body.hpp"
#include "backend/docker/examine.hpp"
#include "backend/docker/host.hpp"
#include "backend/docker/images.hpp"
#include "backend/docker/supervisor_volume.hpp"
#include "backend/docker/sweep.hpp"
#include "base/gate.hpp"
#include "base/log.hpp"

namespace mayfly::docker {
namespace {

class DockerBackend : public Backend {
 public:
  DockerBackend(PolicySpec policy, const RunnerOptions& options)
      : spec_(std::move(policy)), on_pull_progress_(options.on_pull_progress), fleet_(options) {}

  Expected<std::unique_ptr<Lease>> launch(const Launch& launch,
                                          const std::stop_token& stop) override {
    const auto turn = launches_.enter(stop);
    if (!turn || !fleet_.remover.wait_for_room(stop)) return cancelled();
    // The engine takes as long to describe itself as to create a container, so one is created
    // meanwhile on the guess that it has all that the policy wants. It starts only if that holds.
    const Fit guess{spec_.runtimes.front(), spec_.limits.nano_cpus, false, {}, {}};
    std::optional<Expected<std::unique_ptr<Container>>> created;
    const auto plan = plan_for(launch.language, stop, [&](const Image& image) {
      created = create(launch, guess, image, stop);
    });
    if (!plan) return failure(plan);
    if (!created || plan->fit != guess) created = create(launch, plan->fit, plan->image, stop);
    if (!*created) return failure(*created);
    std::unique_ptr<Container> container = std::move(**created);

    Expected<void> ready;
    if (!volume_is_known_filled(plan->epoch)) {
      ready = ensure_supervisor(fleet_.engine, container->facts().id, plan->image.id,
                                plan->image.volumes, stop);
    }
    if (ready) ready = container->start(stop);
    const std::lock_guard lock(mutex_);
    filled_in_epoch_ = ready ? plan->epoch : 0;
    if (!ready) return failure(ready);
    return container;
  }

  bool is_current(const std::string& language, const SandboxFacts& facts,
                  const std::stop_token& stop) override {
    const auto plan = plan_for(language, stop);
    if (!plan) return stop.stop_requested();
    return plan->image.id == facts.image_id && plan->fit.runtime == facts.runtime;
  }

  Expected<void> ping() override {
    return fleet_.engine.json("answer a ping", {.path = "/_ping", .timeout = 3s})
        .map([](auto&& /*pong*/) {});
  }

  void examine(Checkup& checkup) override { docker::examine(fleet_.engine, spec_, checkup); }

 private:
  struct Plan {
    Fit fit;
    Image image;
    std::uint64_t epoch;
  };

  // A plan holds until the events tell of a change. `meanwhile` gets an image that is present
  // while the engine's description is still awaited.
  Expected<Plan> plan_for(const std::string& language, const std::stop_token& stop,
                          const std::function<void(const Image&)>& meanwhile = {}) {
    const std::uint64_t epoch = fleet_.events.epoch();
    bool first = false;
    {
      const std::lock_guard lock(mutex_);
      const auto known = plans_.find(language);
      first = known == plans_.end();
      if (!first && epoch != 0 && known->second.epoch == epoch) return known->second;
    }
    auto info = std::async(std::launch::async, [&] { return fleet_.engine.describe(stop); });
    const auto& names = spec_.languages.at(language).images;
    const auto present = find_image(fleet_.engine, names, stop);
    if (first && meanwhile && present && *present) meanwhile(**present);
    const auto fit = info.get().and_then([&](const Json& json) { return fit_policy(spec_, json); });
    if (!fit) return failure(fit);
    if (!present) return failure(present);
    if (!*present && !spec_.languages.at(language).packages.empty())
      return not_built(spec_.languages.at(language));
    const auto image =
        *present ? **present : pull_image(fleet_.engine, names, on_pull_progress_, stop);
    if (!image) return failure(image);
    const std::lock_guard lock(mutex_);
    return plans_[language] = {*fit, *image, epoch};
  }

  Expected<std::unique_ptr<Container>> create(const Launch& launch, const Fit& fit,
                                              const Image& image, const std::stop_token& stop) {
    PolicySpec spec = spec_;
    spec.limits.nano_cpus = fit.nano_cpus;
    // By id, so that the image cannot change between the look at its volumes and the create.
    Json body = create_body(
        spec, {image.id, image.volumes, fit.runtime, supervisor_volume(), launch.lifetime,
               launch.engine_loopback || fit.engine_loopback, fit.unenforced});
    body["Labels"] = owner_labels(launch.lifetime);
    SandboxFacts facts{"", fit.runtime, image.name, image.id, launch.warnings};
    facts.warnings.insert(facts.warnings.end(), fit.warnings.begin(), fit.warnings.end());
    auto container = std::make_unique<Container>(fleet_, std::move(facts));
    return container->create(std::move(body), stop).map([&] { return std::move(container); });
  }

  // A volume that a live container of ours uses cannot have been pruned.
  bool volume_is_known_filled(std::uint64_t epoch) {
    const std::scoped_lock lock(mutex_, fleet_.mutex);
    return epoch != 0 && filled_in_epoch_ == epoch && !fleet_.started.empty();
  }

  void keep_sweeping(const std::stop_token& stop) {
    Deadline due = Clock::now();
    do {
      // What could not be removed while the engine was away goes as soon as it is back.
      if (Clock::now() < due && fleet_.events.epoch() != 0 && !fleet_.left_behind) continue;
      fleet_.left_behind = false;
      const auto removed =
          sweep_containers(fleet_.engine, [&](auto& name) { return fleet_.disowns(name); });
      due = Clock::now() + (removed ? 60s : 0s);
      if (removed && !removed->empty())
        log::info(fmt::format("swept {} containers", removed->size()));
    } while (sleep_for(2s, stop));
  }

  const PolicySpec spec_;
  const std::function<void(std::string_view)> on_pull_progress_;
  Fleet fleet_;
  Gate launches_{max_launches()};
  std::mutex mutex_;
  std::map<std::string, Plan> plans_;
  std::uint64_t filled_in_epoch_ = 0;
  std::jthread sweeper_{[this](const std::stop_token& stop) { keep_sweeping(stop); }};
};

}  // namespace

std::unique_ptr<Backend> make_backend(const PolicySpec& policy, const RunnerOptions& options) {
  return std::make_unique<DockerBackend>(policy, options);
}

}  // namespace mayfly::docker

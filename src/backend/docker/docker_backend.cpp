#include "backend/docker/docker_backend.hpp"

#include <fmt/core.h>

#include <future>

#include "backend/docker/compiled_images.hpp"
#include "backend/docker/container.hpp"
#include "backend/docker/create_body.hpp"
#include "backend/docker/examine.hpp"
#include "backend/docker/host.hpp"
#include "backend/docker/images.hpp"
#include "backend/docker/supervisor_volume.hpp"
#include "backend/docker/sweep.hpp"
#include "backend/filter.hpp"
#include "base/gate.hpp"
#include "base/log.hpp"
#include "policy/runtime_traits.hpp"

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
    // Hosts register gVisor in too many ways for a guess to pay.
    const Fit guess{spec_.runtimes.front(), spec_.limits.nano_cpus, false, {}, {}};
    std::optional<Expected<std::unique_ptr<Container>>> created;
    const auto plan = plan_for(launch.language, stop, [&](const Image& image) {
      if (!traits_of(guess.runtime).is_gvisor()) created = create(launch, guess, image, stop);
    });
    if (!plan) return failure(plan);
    if (!created || plan->fit != guess) created = create(launch, plan->fit, plan->image, stop);
    if (!*created) return failure(*created);
    std::unique_ptr<Container> container = std::move(**created);

    const auto confinement = confinement_for(*plan, launch.lifetime);
    if (!confinement) return failure(confinement);
    if (plan->loses_memory_kills && !plan->fit.unenforced.contains("memory"))
      container->presume_memory_kills();
    Expected<void> ready;
    if (!volume_is_known_filled(plan->epoch)) {
      ready = ensure_supervisor(fleet_.engine, container->facts().id, plan->image.id,
                                plan->image.volumes, stop);
    }
    if (ready) ready = container->start(*confinement, stop);
    const std::lock_guard lock(mutex_);
    filled_in_epoch_ = ready ? plan->epoch : 0;
    if (!ready) return failure(ready);
    return container;
  }

  bool is_current(const std::string& language, const SandboxFacts& facts,
                  const std::stop_token& stop) override {
    const auto plan = find_plan(language, stop);
    // A refusal of the policy is an answer. An engine's fault tells nothing of the sandbox.
    if (!plan) return plan.error().code.starts_with("engine_") || stop.stop_requested();
    return *plan && (*plan)->image.id == facts.image_id && (*plan)->fit.runtime == facts.runtime;
  }

  bool compile_bytecode(const std::string& language, const SandboxFacts& facts,
                        const std::stop_token& stop) override {
    const std::string& python = spec_.languages.at(language).run.front();
    if (!compiled_.derive(facts.image, python, stop)) return false;
    // An image that keeps its bytecode elsewhere looks bare even when it is the compiled one.
    const auto image = compiled_.find({facts.image}, stop).value_or(std::nullopt);
    if (!image || image->id == facts.image_id) return false;
    const std::lock_guard lock(mutex_);
    for (auto& entry : plans_) entry.second.epoch = 0;
    return true;
  }

  Expected<void> ping() override {
    return fleet_.engine.json("answer a ping", {.path = "/_ping", .timeout = 3s})
        .map([](auto&& /*pong*/) {});
  }

  Expected<void> check_runtime(const std::stop_token& stop) override {
    Fit fit;
    return fleet_.engine.describe(stop).and_then(
        [&](const Json& info) { return fit_runtime(spec_, info, fit); });
  }

  [[nodiscard]] bool has_found_engine() const override { return fleet_.engine.was_found(); }

  void examine(Checkup& checkup) override { docker::examine(fleet_.engine, spec_, checkup); }

 private:
  struct Plan {
    Fit fit;
    Image image;
    std::uint64_t epoch;
    bool loses_memory_kills;
  };

  using Meanwhile = std::function<void(const Image&)>;

  // None where the engine lacks the language's image. A plan holds until the events tell of a
  // change. The first time, `meanwhile` gets the image while the engine's description is awaited.
  Expected<std::optional<Plan>> find_plan(const std::string& language, const std::stop_token& stop,
                                          const Meanwhile& meanwhile = {}) {
    const std::uint64_t epoch = fleet_.events.epoch();
    bool first = false;
    {
      const std::lock_guard lock(mutex_);
      const auto known = plans_.find(language);
      first = known == plans_.end();
      if (!first && epoch != 0 && known->second.epoch == epoch) return known->second;
    }
    // With both policies, the call is made on this thread if no other can be started.
    auto described = std::async(std::launch::async | std::launch::deferred,
                                [&] { return fleet_.engine.describe(stop); });
    const auto image = compiled_.find(spec_.languages.at(language).images, stop);
    if (first && meanwhile && image && *image) meanwhile(**image);
    const auto info = described.get();
    const auto fit = info.and_then([&](const Json& json) { return fit_policy(spec_, json); });
    if (!fit) return failure(fit);
    if (!image) return failure(image);
    if (!*image) return std::nullopt;
    const std::lock_guard lock(mutex_);
    return plans_[language] = {*fit, **image, epoch, loses_memory_kills(*info)};
  }

  // As find_plan, but it pulls an image that is missing.
  Expected<Plan> plan_for(const std::string& name, const std::stop_token& stop,
                          const Meanwhile& meanwhile) {
    const Language& language = spec_.languages.at(name);
    auto plan = find_plan(name, stop, meanwhile);
    if (plan && !*plan) {
      if (!language.packages.empty()) return not_built(language);
      const auto pulled = pull_image(fleet_.engine, language.images, on_pull_progress_, stop);
      if (!pulled) return failure(pulled);
      plan = find_plan(name, stop);
    }
    if (!plan) return failure(plan);
    if (*plan) return std::move(**plan);
    return fail_for_now("image_missing", "the image was removed just after it was pulled",
                        "Send the run again.");
  }

  // The variables are the image's and the policy's alone, whatever the engine would add.
  Expected<wire::Confinement> confinement_for(const Plan& plan, std::chrono::seconds lifetime) {
    Environment env = guest_environment(spec_);
    env.merge(image_environment(plan.image.env));
    wire::Confinement confinement;
    confinement.lifetime_seconds = lifetime.count();
    confinement.env = entries_of(env);
    if (traits_of(spec_, plan.fit.runtime).has_own_kernel()) return confinement;
    // The engine's own filter may be off, or let through more than mayfly's does.
    const std::lock_guard lock(mutex_);
    if (filter_.empty()) {
      auto filter = compile_filter(spec_.capabilities);
      if (!filter) return failure(filter);
      filter_ = std::move(*filter);
    }
    confinement.filter = filter_;
    return confinement;
  }

  Expected<std::unique_ptr<Container>> create(const Launch& launch, Fit fit, const Image& image,
                                              const std::stop_token& stop) {
    fit.engine_loopback = fit.engine_loopback || launch.engine_loopback;
    // By id, so that the image cannot change between the look at its volumes and the create.
    Json body = create_body(spec_, {image.id, image.volumes, supervisor_volume(), fit});
    body["Labels"] = owner_labels(launch.lifetime);
    SandboxFacts facts{"", fit.runtime, image.name, image.id, launch.warnings, fit.unenforced};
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
  CompiledImages compiled_{fleet_.engine, on_pull_progress_};
  Gate launches_{max_launches()};
  std::mutex mutex_;
  std::map<std::string, Plan> plans_;
  std::string filter_;
  std::uint64_t filled_in_epoch_ = 0;
  std::jthread sweeper_{[this](const std::stop_token& stop) { keep_sweeping(stop); }};
};

}  // namespace

std::unique_ptr<Backend> make_backend(const PolicySpec& policy, const RunnerOptions& options) {
  return std::make_unique<DockerBackend>(policy, options);
}

}  // namespace mayfly::docker

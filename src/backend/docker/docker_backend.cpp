#include "backend/docker/docker_backend.hpp"

#include <fmt/core.h>

#include <atomic>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "backend/common/confinement.hpp"
#include "backend/common/filter.hpp"
#include "backend/common/launch_limit.hpp"
#include "backend/common/recent_values.hpp"
#include "backend/docker/compiled_images.hpp"
#include "backend/docker/container.hpp"
#include "backend/docker/create_body.hpp"
#include "backend/docker/examine.hpp"
#include "backend/docker/host.hpp"
#include "backend/docker/image_links.hpp"
#include "backend/docker/images.hpp"
#include "backend/docker/supervisor_volume.hpp"
#include "backend/docker/sweep.hpp"
#include "base/gate.hpp"
#include "base/log.hpp"
#include "plan/resolve.hpp"
#include "policy/image_names.hpp"

namespace mayfly::docker {
namespace {

constexpr std::size_t standard_scratch_folders = 4;
constexpr Millis sweep_interval = 60s;
constexpr Millis sweep_retry_interval = 2s;

// What the engine said about its host and about one language's image. The policy is known to fit
// that host. A survey holds until the engine's events tell of a change.
struct Survey {
  HostInfo host;
  std::string runtime;
  std::optional<Image> image;  // Empty if the engine lacks the image.
  std::uint64_t epoch = Events::unknown_epoch;
};
using SurveyPtr = std::shared_ptr<const Survey>;

// An image's description, which holds until the engine's events tell of a change.
struct KnownImage {
  ImageInfo info;
  std::uint64_t epoch = Events::unknown_epoch;
};

// A container that was created before the engine had described its host.
struct EarlyContainer {
  Json body;
  Expected<std::unique_ptr<Container>> container;
};

using ImageCallback = std::function<void(const Image&)>;

bool has_more_folders(const SandboxSpec& spec) {
  return spec.mounts.scratch.size() > standard_scratch_folders;
}

// Podman reports the runtime's complaint as an error of its own.
bool may_be_due_to_mounts(const Error& error, const SandboxSpec& spec) {
  return has_more_folders(spec) && (error.code == "start_failed" || error.code == "engine_error");
}

class DockerBackend : public Backend {
 public:
  DockerBackend(PolicySpec policy, const RunnerOptions& options)
      : policy_(std::move(policy)),
        on_pull_progress_(options.on_pull_progress),
        may_pull_(options.pull_missing_images),
        fleet_(options) {}

  Expected<void> probe(const std::stop_token& stop) override {
    const auto info = fleet_.engine().describe(stop);
    if (!info) return failure(info);
    const auto runtime = resolve_runtime(policy_, host_info_of(*info, policy_.runtimes.front()));
    if (!runtime) return failure(runtime);
    return {};
  }

  Expected<SandboxSpec> find_spec(const Language& language, const std::stop_token& stop) override {
    return find_spec_and_pull(language, stop, {});
  }

  Expected<std::unique_ptr<Lease>> launch(const SandboxSpec& spec, std::chrono::seconds lifetime,
                                          const std::stop_token& stop) override {
    const Gate::Turn turn = wait_to_launch(stop);
    if (!turn) return cancelled();
    return create_and_start(spec, lifetime, std::nullopt, stop);
  }

  // The engine takes as long to describe its host as to create a container. So the first container
  // is created meanwhile, on the guess that the host has all that the policy wants. It is started
  // only if the real spec gives the same create body.
  Expected<std::unique_ptr<Lease>> launch_for(const Language& language,
                                              const LaunchOptions& options,
                                              const std::stop_token& stop) override {
    // The turn is taken once the image is there, so that a pull holds up no other language.
    Gate::Turn turn;
    std::optional<EarlyContainer> early;
    auto found = find_spec_and_pull(language, stop, [&](const Image& image) {
      turn = wait_to_launch(stop);
      if (turn) early = create_early(language, image, options, stop);
    });
    if (!found) return failure(found);
    if (!turn) turn = wait_to_launch(stop);
    if (!turn) return cancelled();

    return create_and_start(with_options(std::move(*found), options), options.lifetime,
                            std::move(early), stop);
  }

  bool is_current(const Language& language, const SandboxSpec& spec,
                  const std::stop_token& stop) override {
    const auto survey = current_survey(language, stop, {});
    if (!survey) {
      // A refusal of the policy is an answer. An engine's fault says nothing about the sandbox.
      return survey.error().code.starts_with("engine_") || stop.stop_requested();
    }
    const Survey& now = **survey;
    return now.image && now.image->id == spec.image.id && now.runtime == spec.runtime.name;
  }

  bool compile_bytecode(const Language& language, const SandboxSpec& spec,
                        const std::stop_token& stop) override {
    if (!compiled_.derive(spec.image.name, language.run.front(), stop)) return false;
    // An image that keeps its bytecode elsewhere seems to lack it even after it was compiled.
    const auto image = compiled_.find({spec.image.name}, stop).value_or(std::nullopt);
    if (!image || image->id == spec.image.id) return false;
    const std::lock_guard lock(mutex_);
    surveys_.clear();
    return true;
  }

  Expected<std::optional<ImageInfo>> describe_image(const std::string& name,
                                                    const std::stop_token& stop) override {
    if (!is_image_name(name) && !is_image_id(name)) return std::nullopt;
    const std::string short_name = short_image_name(name);
    std::unique_lock lock(mutex_);
    const KnownImage* known = images_.find(short_name);
    if (known != nullptr && fleet_.events().is_unchanged_since(known->epoch)) return known->info;
    lock.unlock();

    const std::uint64_t epoch = fleet_.events().epoch();
    auto info = inspect_image(fleet_.engine(), short_name, stop);
    // An absence is not kept, because a pull can end before its event arrives.
    if (info && *info) {
      lock.lock();
      images_.put(short_name, {**info, epoch});
    }
    return info;
  }

  Expected<std::vector<ImageInfo>> list_images(const std::stop_token& stop) override {
    return list_named_images(fleet_.engine(), stop);
  }

  Expected<void> ping() override {
    const auto pong = fleet_.engine().json("answer a ping", {.path = "/_ping", .timeout = 3s});
    if (!pong) return failure(pong);
    return {};
  }

  [[nodiscard]] bool has_found_engine() const override { return fleet_.engine().was_found(); }

  void examine(Checkup& checkup) override { docker::examine(fleet_.engine(), policy_, checkup); }

 private:
  // The turn is empty if a stop request ends the wait.
  Gate::Turn wait_to_launch(const std::stop_token& stop) {
    Gate::Turn turn = launches_.enter(stop);
    if (turn && !fleet_.wait_for_room(stop)) turn.reset();
    return turn;
  }

  // Returns the last survey for the language if it still holds, and otherwise takes a new one.
  // `on_first_image` is passed to take_survey only if no survey of the language is kept.
  Expected<SurveyPtr> current_survey(const Language& language, const std::stop_token& stop,
                                     const ImageCallback& on_first_image) {
    std::unique_lock lock(mutex_);
    const SurveyPtr* known = surveys_.find(language.images);
    const bool is_first = known == nullptr;
    if (!is_first && fleet_.events().is_unchanged_since((*known)->epoch)) return *known;
    lock.unlock();

    auto survey = take_survey(language, stop, is_first ? on_first_image : ImageCallback());
    if (survey && (*survey)->image) {
      lock.lock();
      surveys_.put(language.images, *survey);
    }
    return survey;
  }

  // Asks about the host and the image side by side. `on_image` is called while the host's
  // description is still awaited.
  Expected<SurveyPtr> take_survey(const Language& language, const std::stop_token& stop,
                                  const ImageCallback& on_image) {
    const std::uint64_t epoch = fleet_.events().epoch();
    // With both launch policies, the call is made on this thread if no other can be started.
    auto pending_info = std::async(std::launch::async | std::launch::deferred,
                                   [&] { return fleet_.engine().describe(stop); });
    const auto image = compiled_.find(language.images, stop);
    if (on_image && image && *image) on_image(**image);

    const auto info = pending_info.get();
    if (!info) return failure(info);
    const auto platform = check_platform(*info);
    if (!platform) return failure(platform);
    HostInfo host = host_info_of(*info, policy_.runtimes.front());
    const auto spec = resolve(policy_, language, host);
    if (!spec) return failure(spec);
    if (!image) return failure(image);
    return std::make_shared<const Survey>(
        Survey{std::move(host), spec->runtime.name, *image, epoch});
  }

  Expected<SandboxSpec> find_spec_and_pull(const Language& language, const std::stop_token& stop,
                                           const ImageCallback& on_first_image) {
    auto survey = current_survey(language, stop, on_first_image);
    if (survey && !(*survey)->image) {
      if (!language.packages.empty()) return not_built(language);
      if (!may_pull_) return not_pulled(language.images);
      const auto pulled = pull_image(fleet_.engine(), language.images, on_pull_progress_, stop);
      if (!pulled) return failure(pulled);
      survey = current_survey(language, stop, {});
    }
    if (!survey) return failure(survey);
    if (!(*survey)->image) {
      return fail_retryable("image_missing", "the image was removed just after it was pulled",
                            "Send the run again.");
    }
    auto spec = resolve(policy_, language, (*survey)->host);
    if (spec) spec->image = *(*survey)->image;
    return spec;
  }

  std::optional<EarlyContainer> create_early(const Language& language, const Image& image,
                                             const LaunchOptions& options,
                                             const std::stop_token& stop) {
    auto guess = resolve(policy_, language, ideal_host(policy_.runtimes.front()));
    // Hosts register gVisor in too many ways for a guess to pay.
    if (!guess || guess->runtime.traits.is_gvisor()) return std::nullopt;
    guess->image = image;
    const Json body = create_body(with_options(*guess, options), supervisor_volume());
    return EarlyContainer{body, create(body, options.lifetime, stop)};
  }

  Json body_for(const SandboxSpec& spec) {
    return create_body(links_.follow(spec), supervisor_volume());
  }

  Expected<std::unique_ptr<Container>> create(Json body, std::chrono::seconds lifetime,
                                              const std::stop_token& stop) {
    body["Labels"] = owner_labels(lifetime);
    auto container = std::make_unique<Container>(fleet_);
    const auto created = container->create(std::move(body), stop);
    if (!created) return failure(created);
    return container;
  }

  Expected<std::unique_ptr<Lease>> create_and_start(const SandboxSpec& spec,
                                                    std::chrono::seconds lifetime,
                                                    std::optional<EarlyContainer> early,
                                                    const std::stop_token& stop) {
    Json body = body_for(spec);
    const bool guessed_right = early && early->body == body;
    auto container = guessed_right ? std::move(early->container) : create(body, lifetime, stop);
    early.reset();
    if (!container) return failure(container);

    // Docker before version 23 never ends the shim of a gVisor sandbox that fails to start. So what
    // would make it fail is looked for first.
    if (spec.runtime.traits.is_gvisor() && has_more_folders(spec)) {
      const auto learned = links_.learn_above_folders(spec, (*container)->id(), stop);
      if (!learned) return failure(learned);
      Json new_body = body_for(spec);
      if (new_body != body) {
        body = std::move(new_body);
        container = create(body, lifetime, stop);
        if (!container) return failure(container);
      }
    }

    auto lease = start(std::move(*container), spec, lifetime, stop);
    if (lease || !may_be_due_to_mounts(lease.error(), spec)) return lease;

    const auto learned = learn_links(spec, lifetime, stop);
    if (!learned && learned.error().code == "bad_image") return failure(learned);
    const Json new_body = body_for(spec);
    if (new_body == body) return lease;
    container = create(new_body, lifetime, stop);
    if (!container) return failure(container);
    return start(std::move(*container), spec, lifetime, stop);
  }

  // The engine has removed the container that failed, so this makes one that is never started.
  Expected<void> learn_links(const SandboxSpec& spec, std::chrono::seconds lifetime,
                             const std::stop_token& stop) {
    const auto container = create(create_body(spec, supervisor_volume()), lifetime, stop);
    if (!container) return failure(container);
    return links_.learn(spec, (*container)->id(), stop);
  }

  Expected<std::unique_ptr<Lease>> start(std::unique_ptr<Container> container,
                                         const SandboxSpec& spec, std::chrono::seconds lifetime,
                                         const std::stop_token& stop) {
    // The first filter takes milliseconds to compile, and is needed only once the container runs.
    auto pending_filter = std::async(std::launch::async | std::launch::deferred,
                                     [&] { return filters_.filter_for(spec); });
    const std::uint64_t epoch = fleet_.events().epoch();
    Expected<void> started;
    if (!is_volume_known_filled()) {
      started = ensure_supervisor(fleet_.engine(), container->id(), spec.image, stop);
    }
    if (started) started = container->start(spec, stop);
    volume_filled_in_epoch_ = started ? epoch : Events::unknown_epoch;
    if (!started) return failure(started);

    auto filter = pending_filter.get();
    if (!filter) return failure(filter);
    send_confinement(*container, confinement_of(spec, lifetime, std::move(*filter)));
    return container;
  }

  // The supervisor's volume cannot have been pruned while a live container of ours uses it.
  bool is_volume_known_filled() {
    return fleet_.has_started_container() &&
           fleet_.events().is_unchanged_since(volume_filled_in_epoch_);
  }

  void keep_sweeping(const std::stop_token& stop) {
    Deadline next_sweep = Clock::now();
    do {
      // What could not be removed while the engine was away goes as soon as it is back.
      const bool removal_failed = fleet_.take_failed_removal();
      const bool engine_was_away = fleet_.events().epoch() == Events::unknown_epoch;
      if (removal_failed || engine_was_away || Clock::now() >= next_sweep) {
        const bool swept = sweep();
        next_sweep = swept ? Clock::now() + sweep_interval : Clock::now();
      }
    } while (sleep_for(sweep_retry_interval, stop));
  }

  bool sweep() {
    const auto removed = sweep_containers(
        fleet_.engine(), [this](const std::string& name) { return fleet_.is_orphan(name); });
    if (!removed) return false;
    if (!removed->empty()) log::info(fmt::format("swept {} containers", removed->size()));
    return true;
  }

  const PolicySpec policy_;
  const std::function<void(std::string_view)> on_pull_progress_;
  const bool may_pull_;
  Fleet fleet_;
  CompiledImages compiled_{fleet_.engine(), on_pull_progress_};
  ImageLinks links_{fleet_.engine()};
  FilterCache filters_;
  Gate launches_{max_concurrent_launches()};
  std::atomic<std::uint64_t> volume_filled_in_epoch_ = Events::unknown_epoch;
  std::mutex mutex_;
  RecentValues<std::vector<std::string>, SurveyPtr> surveys_;  // By a language's image names.
  RecentValues<std::string, KnownImage> images_;
  std::jthread sweeper_{[this](const std::stop_token& stop) { keep_sweeping(stop); }};
};

}  // namespace

std::unique_ptr<Backend> make_backend(const PolicySpec& policy, const RunnerOptions& options) {
  return std::make_unique<DockerBackend>(policy, options);
}

}  // namespace mayfly::docker

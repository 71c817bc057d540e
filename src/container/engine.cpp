#include "container/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <iterator>
#include <set>
#include <utility>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "container/context.hpp"
#include "container/kept_files.hpp"
#include "runner/runner_parts.hpp"

namespace mayfly::container {
namespace {

constexpr Millis reap_interval = 250ms;
constexpr std::size_t max_name_size = 255;

bool is_removed(const ContainerPtr& container) {
  return container->status().state == State::removed;
}

Expected<void> check_name(const std::string& name) {
  const bool starts_well = is_word(name.substr(0, 1), "");
  if (starts_well && is_word(name, "_.-") && name.size() <= max_name_size) return {};
  return fail("invalid_request", "Invalid container name " + quote(name),
              "Use up to 255 letters, digits and _ . -, with a letter or a digit first.");
}

Expected<BoundPaths> open_binds(const Config& config, const Peer& peer, const PolicySpec& policy) {
  BoundPaths binds;
  for (const Bind& bind : config.binds) {
    auto bound = BoundPath::open(bind, policy.docker.folders, peer);
    if (!bound) {
      bound.error().message.insert(0, bind.field + ": ");
      return failure(bound);
    }
    binds.push_back(std::move(*bound));
  }
  return binds;
}

Expected<void> record_creation(const Context& context, const Blueprint& blueprint) {
  Json binds = Json::array();
  for (const Bind& bind : blueprint.config.binds) {
    binds.push_back(
        {{"source", bind.source}, {"target", bind.target}, {"writable", bind.writable}});
  }
  return context.parts().pipeline.record({{"event", "container"},
                                          {"container", blueprint.id},
                                          {"name", blueprint.name},
                                          {"caller", blueprint.owner.name},
                                          {"policy", context.policy().name()},
                                          {"policy_hash", context.policy().hash()},
                                          {"image", blueprint.shape.image},
                                          {"binds", std::move(binds)},
                                          {"warnings", blueprint.main.warnings}});
}

}  // namespace

Engine::Engine(service::Service& service, std::string policy, const EngineLimits& limits)
    : service_(service),
      policy_name_(std::move(policy)),
      limits_(limits),
      streams_(limits.streams),
      reaper_([this](const std::stop_token& stop) {
        while (sleep_for(reap_interval, stop)) remove_old_containers();
      }) {}

Engine::~Engine() { close(); }

Context Engine::context() { return {service_, service_.runner_of(policy_name_), events_}; }

Expected<ContainerPtr> Engine::create(const Context& context, service::Caller& caller,
                                      const Peer& peer, std::string name, Config config) {
  if (name.starts_with('/')) name.erase(0, 1);
  if (name.empty()) name = "mayfly_" + random_hex(3) + "_" + random_hex(3);
  if (const auto checked = check_name(name); !checked) return failure(checked);
  const auto counted =
      service().admit(caller, service::Allowance::file_calls, {.needs_slot = false});
  if (!counted) return failure(counted);
  auto binds = open_binds(config, peer, context.spec());
  if (!binds) return failure(binds);
  Images images(context, known_folders_);
  auto image = images.find(config.image, caller.stop);
  if (!image) return failure(image);
  apply_image_defaults(config, *image);
  auto main = plan_main_process(config, context.spec());
  if (!main) return failure(main);

  Blueprint blueprint{.id = random_hex(32),
                      .name = std::move(name),
                      .peer = peer,
                      .owner = caller.key,
                      .created = WallClock::now(),
                      .config = std::move(config),
                      .image = std::move(*image),
                      .main = std::move(*main)};
  const auto laid_out = lay_out(blueprint, *binds, images, context.spec(), caller);
  if (!laid_out) return failure(laid_out);
  auto container = std::make_shared<Container>(context, std::move(blueprint), std::move(*binds));
  if (const auto added = add(container); !added) return failure(added);
  container->announce();
  if (const auto logged = record_creation(context, container->blueprint()); !logged) {
    container->remove();
    return failure(logged);
  }
  return container;
}

Expected<void> Engine::add(const ContainerPtr& container) {
  const Blueprint& blueprint = container->blueprint();
  const std::lock_guard lock(mutex_);
  if (is_closed_) return cancelled();
  std::vector<ContainerPtr>& owned = containers_[blueprint.peer.uid];
  std::size_t never_started = 0;
  for (const ContainerPtr& other : owned) {
    const State state = other->status().state;
    if (state == State::created) ++never_started;
    if (state == State::removed || other->blueprint().name != blueprint.name) continue;
    return fail(
        "conflict",
        fmt::format(R"(Conflict. The container name "/{}" is already in use by container "{}")",
                    blueprint.name, other->blueprint().id),
        "Remove that container, or use another name.");
  }
  if (never_started >= limits_.never_started) {
    return fail_retryable(
        "too_many_containers",
        fmt::format("this user has {} containers that were never started", never_started),
        "Start or remove some of them.");
  }
  owned.push_back(container);
  return {};
}

std::vector<ContainerPtr> Engine::list(uid_t owner) const {
  const std::lock_guard lock(mutex_);
  const auto owned = containers_.find(owner);
  if (owned == containers_.end()) return {};
  std::vector<ContainerPtr> listed;
  std::remove_copy_if(owned->second.rbegin(), owned->second.rend(), std::back_inserter(listed),
                      is_removed);
  return listed;
}

std::vector<ContainerPtr> Engine::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<ContainerPtr> listed;
  for (const auto& [owner, owned] : containers_) {
    listed.insert(listed.end(), owned.begin(), owned.end());
  }
  return listed;
}

Expected<ContainerPtr> Engine::find(uid_t owner, const std::string& reference) const {
  std::vector<ContainerPtr> with_that_prefix;
  for (const ContainerPtr& container : list(owner)) {
    const Blueprint& blueprint = container->blueprint();
    if (blueprint.id == reference || blueprint.name == reference) return container;
    if (blueprint.id.starts_with(reference)) with_that_prefix.push_back(container);
  }
  if (with_that_prefix.empty() || reference.empty()) {
    return fail("no_such_container", "No such container: " + printable(reference, 255), "");
  }
  if (with_that_prefix.size() == 1) return with_that_prefix.front();
  return fail("invalid_request", "several containers' ids start with " + quote(reference),
              "Give more of the id.");
}

Expected<void> Engine::write_files(Container& container, const std::string& folder,
                                   std::vector<FileEntry> entries, service::Caller& caller) {
  if (container.status().state != State::running) {
    std::int64_t bytes = 0;
    for (const FileEntry& entry : entries) bytes += memory_of(entry);
    if (auto made = make_room(container.blueprint().peer.uid, bytes, &container); !made)
      return made;
  }
  return container.write(folder, std::move(entries), caller);
}

Expected<void> Engine::make_room(uid_t owner, std::int64_t bytes, const Container* spared) {
  // A policy's own limits may need more than the usual room.
  const std::int64_t room =
      std::max(limits_.memory.count, 2 * context().policy().max_result_bytes());
  std::int64_t used = bytes;
  std::multimap<Deadline, ContainerPtr> ended;
  for (const ContainerPtr& container : list(owner)) {
    const State state = container->status().state;
    // What a running container holds is bounded by the policy, and by its place in the service.
    if (state != State::running) used += container->memory();
    if (state == State::exited && container.get() != spared) {
      ended.emplace(container->stopped_since(), container);
    }
  }
  while (!ended.empty() && (used > room || ended.size() > limits_.ended)) {
    Container& oldest = *ended.begin()->second;
    used -= oldest.memory();
    oldest.remove_unless_running();
    ended.erase(ended.begin());
  }
  if (used <= room) return {};
  return fail("request_too_large",
              fmt::format("this user's containers that do not run would hold more than {}",
                          format_size({room})),
              "Start the container before you copy files into it, or remove others.");
}

Expected<service::Claim> Engine::claim_stream(uid_t owner) {
  auto place = streams_.try_claim(std::to_string(owner));
  if (place) return std::move(*place);
  return fail_retryable("too_many_streams",
                        fmt::format("this user has {} open streams", streams_.per_owner()),
                        "Close some attachments, waits, followed logs or event streams.");
}

void Engine::remove_old_containers() {
  // This holds each container, so that none is destroyed while the mutex is locked.
  const std::vector<ContainerPtr> known = all();
  std::set<uid_t> owners;
  for (const ContainerPtr& container : known) {
    owners.insert(container->blueprint().peer.uid);
    if (Clock::now() >= container->stopped_since() + limits_.keep_for) {
      container->remove_unless_running();
    }
  }
  for (const uid_t owner : owners) std::ignore = make_room(owner, 0, nullptr);

  const std::lock_guard lock(mutex_);
  for (const ContainerPtr& container : known) {
    if (is_removed(container)) std::erase(containers_[container->blueprint().peer.uid], container);
  }
}

bool Engine::drain(const std::stop_token& stop) {
  const auto is_busy = [](const ContainerPtr& container) {
    return container->has_command_under_way();
  };
  bool has_waited = false;
  while (std::ranges::any_of(all(), is_busy) && sleep_for(20ms, stop)) has_waited = true;
  return has_waited;
}

void Engine::close() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  const std::vector<ContainerPtr> known = all();
  // They are all killed first, so that they end side by side.
  for (const ContainerPtr& container : known) container->signal(SIGKILL);
  for (const ContainerPtr& container : known) container->remove();
  events_.close();
}

}  // namespace mayfly::container

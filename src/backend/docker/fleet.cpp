#include "backend/docker/fleet.hpp"

#include <fmt/core.h>

#include <thread>
#include <tuple>

#include "base/crypto.hpp"
#include "base/log.hpp"

namespace mayfly::docker {
namespace {

constexpr Millis clean_exit_timeout = 2s;
constexpr Millis late_create_timeout = 2s;

// Returns false if the container may still exist.
bool remove_container(Engine& engine, const std::string& name, ContainerState state) {
  if (state == ContainerState::absent) return true;
  if (state == ContainerState::exiting) {
    std::ignore = engine.call({.method = "POST",
                               .path = "/containers/" + name + "/wait?condition=removed",
                               .timeout = clean_exit_timeout});
  }
  auto existed = engine.remove(name);
  if (state == ContainerState::uncertain) {
    // The engine may still be working on a create whose reply was lost.
    const Deadline deadline = Clock::now() + late_create_timeout;
    while (existed && !*existed && Clock::now() < deadline) {
      std::this_thread::sleep_for(100ms);
      existed = engine.remove(name);
    }
  }
  if (!existed) {
    log::info(fmt::format("{} is left to the next sweep: {}", name, existed.error().message));
    return false;
  }
  return *existed || state != ContainerState::uncertain;
}

}  // namespace

Fleet::Fleet(const RunnerOptions& options)
    : engine_(options.engine_address, options.engine_timeout),
      name_prefix_("mayfly-" + random_hex(4)) {}

std::string Fleet::reserve_name() {
  std::string name = name_prefix_ + random_hex(8);
  const std::lock_guard lock(mutex_);
  reserved_.insert(name);
  return name;
}

void Fleet::mark_started(const std::string& name) {
  const std::lock_guard lock(mutex_);
  started_.insert(name);
}

void Fleet::mark_stopping(const std::string& name) {
  const std::lock_guard lock(mutex_);
  started_.erase(name);
}

void Fleet::remove(const std::string& name, ContainerState state) {
  remover_.add([this, name, state] {
    const bool is_gone = remove_container(engine_, name, state);
    const std::lock_guard lock(mutex_);
    reserved_.erase(name);
    if (!is_gone) removal_failed_ = true;
  });
}

bool Fleet::wait_for_room(const std::stop_token& stop) { return remover_.wait_for_room(stop); }

bool Fleet::has_started_container() {
  const std::lock_guard lock(mutex_);
  return !started_.empty();
}

bool Fleet::is_orphan(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return name.starts_with(name_prefix_) && !reserved_.contains(name);
}

}  // namespace mayfly::docker

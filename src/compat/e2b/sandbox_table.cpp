#include "compat/e2b/sandbox_table.hpp"

#include <algorithm>
#include <functional>
#include <system_error>

#include "base/log.hpp"

namespace mayfly::compat::e2b {
namespace {

constexpr Millis timeout_check_interval = 250ms;

}  // namespace

SandboxTable::SandboxTable() : watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

SandboxTable::~SandboxTable() {
  watcher_.request_stop();
  // This also ends each automatic pause, for which the thread waits.
  for (const LifecycleHandle& sandbox : all()) sandbox->end("the server stopped");
  watcher_.join();
}

void SandboxTable::add(const LifecycleHandle& sandbox) {
  const std::lock_guard lock(mutex_);
  sandboxes_.emplace(sandbox->id(), sandbox);
}

void SandboxTable::drop(const std::string& id) {
  const std::lock_guard lock(mutex_);
  sandboxes_.erase(id);
}

Expected<LifecycleHandle> SandboxTable::find(const std::string& id) const {
  std::unique_lock lock(mutex_);
  const auto found = sandboxes_.find(id);
  if (found == sandboxes_.end()) return sandbox_not_found();
  LifecycleHandle sandbox = found->second;
  lock.unlock();
  if (!sandbox->check_alive()) return sandbox_not_found();
  return sandbox;
}

Expected<LifecycleHandle> SandboxTable::find(const service::Key& key, const std::string& id) const {
  auto sandbox = find(id);
  if (sandbox && (*sandbox)->owner().id != key.id) return sandbox_not_found();
  return sandbox;
}

std::vector<LifecycleHandle> SandboxTable::owned_by(const service::Key& key) const {
  std::vector<LifecycleHandle> owned;
  for (const LifecycleHandle& sandbox : all()) {
    if (sandbox->owner().id == key.id && sandbox->check_alive()) owned.push_back(sandbox);
  }
  std::ranges::sort(owned, std::greater(), &Lifecycle::created_at);
  return owned;
}

std::vector<LifecycleHandle> SandboxTable::all() const {
  std::vector<LifecycleHandle> sandboxes;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, sandbox] : sandboxes_) sandboxes.push_back(sandbox);
  return sandboxes;
}

// Each pause has a thread of its own, so that one which waits behind a run delays no other.
void SandboxTable::watch(const std::stop_token& stop) {
  Pauses pauses;
  while (sleep_for(timeout_check_interval, stop)) {
    std::erase_if(pauses, [](const auto& pause) {
      return pause.second.wait_for(0s) == std::future_status::ready;
    });
    for (const LifecycleHandle& sandbox : all()) {
      if (!sandbox->check_alive()) drop(sandbox->id());
      if (!sandbox->is_pause_due() || pauses.contains(sandbox->id())) continue;
      try {
        pauses.emplace(sandbox->id(),
                       std::async(std::launch::async, &Lifecycle::pause_at_timeout, sandbox, stop));
      } catch (const std::system_error& cause) {
        // The next round tries again.
        log::warn(no_thread(cause).value().message);
      }
    }
  }
}

}  // namespace mayfly::compat::e2b

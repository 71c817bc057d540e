#include "backend/fork/templates.hpp"

#include <utility>

#include "backend/fork/template_rules.hpp"
#include "policy/image_names.hpp"

namespace mayfly::forking {

bool Templates::Slot::is_usable() const {
  return python && !is_spent(forks, Clock::now() - started) && python->is_usable();
}

Templates::Slot* Templates::slot_for(const SandboxSpec& spec) {
  const Key key{short_image_name(spec.image.name), spec.commands.run, spec.commands.preload};
  if (const auto known = slots_.find(key); known != slots_.end()) return &known->second;
  return may_have_template(policy_, spec) ? &slots_[key] : nullptr;
}

void Templates::begin_start(Slot& slot, const std::shared_ptr<Starter>& starter,
                            const local::Launch& launch) {
  slot.python.reset();
  slot.image_id = launch.spec.image.id;
  const auto start = [this, &slot](const std::stop_token& stop, std::shared_ptr<Starter> parent,
                                   local::Launch own_launch) {
    const auto python = Template::start(std::move(parent), std::move(own_launch), stop);
    const std::lock_guard lock(mutex_);
    slot.python = python.value_or(nullptr);
    slot.error = python ? std::nullopt : std::optional(python.error());
    slot.started = Clock::now();
    slot.forks = 0;
    slot.is_starting = false;
    start_ended_.notify_all();
  };
  slot.starting = std::jthread(start, starter,
                               local::Launch{template_spec(policy_, launch.spec), launch.image});
  slot.is_starting = true;
}

Expected<std::shared_ptr<Template>> Templates::take(const std::shared_ptr<Starter>& starter,
                                                    const local::Launch& launch,
                                                    const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  Slot* const slot = slot_for(launch.spec);
  if (slot == nullptr) return nullptr;
  const std::string& image_id = launch.spec.image.id;
  bool is_ready = slot->image_id == image_id && slot->is_usable();
  while (!is_ready) {
    if (!slot->is_starting) begin_start(*slot, starter, launch);
    if (!start_ended_.wait(lock, stop, [slot] { return !slot->is_starting; })) return cancelled();
    if (slot->image_id != image_id) continue;
    if (slot->error) return Failure(*slot->error);
    // One that has died again at once is taken too, so that the caller fails and does not spin.
    is_ready = slot->python != nullptr;
  }
  ++slot->forks;
  return slot->python->can_fork() ? slot->python : nullptr;
}

void Templates::drop_spent() {
  const std::lock_guard lock(mutex_);
  for (auto& [key, slot] : slots_) {
    if (!slot.is_usable()) slot.python.reset();
  }
}

}  // namespace mayfly::forking

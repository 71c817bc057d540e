#include "backend/fork/templates.hpp"

#include <utility>

#include "backend/fork/template_rules.hpp"
#include "policy/image_names.hpp"

namespace mayfly::forking {

bool Templates::Slot::is_usable() const {
  if (!python || python->is_retired() || is_spent(forks, Clock::now() - started)) return false;
  return !python->can_fork() || python->is_alive();
}

Templates::Slot* Templates::slot_for(const SandboxSpec& spec) {
  const Key key{short_image_name(spec.image.name), spec.commands.run, spec.commands.preload};
  const std::lock_guard lock(mutex_);
  if (const auto known = slots_.find(key); known != slots_.end()) return &known->second;
  return may_have_template(policy_, spec) ? &slots_[key] : nullptr;
}

Expected<std::shared_ptr<Template>> Templates::take(const std::shared_ptr<Starter>& starter,
                                                    const local::Launch& launch,
                                                    const std::stop_token& stop) {
  Slot* const found = slot_for(launch.spec);
  if (found == nullptr) return nullptr;
  Slot& slot = *found;
  const Gate::Turn turn = slot.turn.enter(stop);
  if (!turn) return cancelled();
  if (!slot.is_usable() || slot.image_id != launch.spec.image.id) {
    slot.python.reset();
    slot.image_id = launch.spec.image.id;
    auto started =
        Template::start(starter, {template_spec(policy_, launch.spec), launch.image}, stop);
    if (!started) return started;
    slot.python = std::move(*started);
    slot.started = Clock::now();
    slot.forks = 0;
  }
  ++slot.forks;
  return slot.python->can_fork() ? slot.python : nullptr;
}

void Templates::drop_spent() {
  const std::lock_guard lock(mutex_);
  for (auto& [key, slot] : slots_) {
    const Gate::Turn turn = slot.turn.try_enter();
    if (turn && !slot.is_usable()) slot.python.reset();
  }
}

}  // namespace mayfly::forking

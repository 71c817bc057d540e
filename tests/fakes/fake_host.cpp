#include "fakes/fake_host.hpp"

namespace mayfly {

FakeState FakeHost::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void FakeHost::change(const std::function<void(FakeState&)>& edit) {
  const std::lock_guard lock(mutex_);
  edit(state_);
  changed_.notify_all();
}

bool FakeHost::eventually(const std::function<bool(const FakeState&)>& condition) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, std::chrono::seconds(10), [&] { return condition(state_); });
}

bool FakeHost::wait(const std::function<bool(const FakeState&)>& condition,
                    const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (condition(state_)) return true;
  ++state_.blocked_at_gates;
  changed_.notify_all();
  const bool holds = changed_.wait(lock, stop, [&] { return condition(state_); });
  --state_.blocked_at_gates;
  changed_.notify_all();
  return holds;
}

void FakeHost::open_gate(const std::string& name) {
  change([&](FakeState& state) {
    state.open_gates.insert(name);
    state.closed_gates.erase(name);
  });
}

void FakeHost::on_kill(const std::string& sandbox_id, std::function<void()> action) {
  const std::lock_guard lock(mutex_);
  kill_actions_[sandbox_id] = std::move(action);
}

void FakeHost::kill(const std::string& sandbox_id) {
  const std::lock_guard lock(mutex_);
  const std::function<void()>& action = kill_actions_[sandbox_id];
  if (action) action();
}

}  // namespace mayfly

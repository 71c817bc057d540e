#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "backend/local/template_limits.hpp"
#include "base/fail.hpp"
#include "plan/sandbox_spec.hpp"
#include "policy/image_names.hpp"

namespace mayfly::local {

/// Keeps a template for each Python of a policy, made at its first use. A template is a Python that
/// has imported its `preload`, and of which each sandbox gets a copy: by a fork, or by a restore
/// from a checkpoint. Its type has a function `is_usable`. Thread-safe.
template <class Template>
class Templates {
 public:
  using Outcome = Expected<std::shared_ptr<Template>>;
  /// Makes a template. It runs on a thread of its own, so that no caller that hangs up can end it.
  using Maker = std::function<Outcome(const std::stop_token&)>;

  /// Returns the template for one more sandbox. If there is none, or if it is unusable or spent or
  /// has an outdated image, this waits for a new one, from the Maker that `get_maker` returns.
  [[nodiscard]] Outcome take(const SandboxSpec& spec, const std::function<Maker()>& get_maker,
                             const std::stop_token& stop) {
    const Key key{short_image_name(spec.image.name), spec.commands.run, spec.commands.preload};
    std::unique_lock lock(mutex_);
    Slot& slot = slots_[key];
    bool is_ready = slot.image_id == spec.image.id && slot.is_usable();
    while (!is_ready) {
      if (!slot.is_being_made) begin_making(slot, spec.image.id, get_maker());
      if (!made_.wait(lock, stop, [&] { return !slot.is_being_made; })) return cancelled();
      if (slot.image_id != spec.image.id) continue;
      if (slot.error) return Failure(*slot.error);
      // One that has died again at once is taken too, so that the caller fails and does not spin.
      is_ready = slot.python != nullptr;
    }
    ++slot.copies;
    return slot.python;
  }

  /// Removes the templates that the next `take` would replace, to free what they hold.
  void drop_spent() {
    const std::lock_guard lock(mutex_);
    for (auto& [key, slot] : slots_) {
      if (!slot.is_usable()) slot.python.reset();
    }
  }

 private:
  struct Key {
    std::string image_name;
    std::vector<std::string> run;
    std::vector<std::string> preload;
    auto operator<=>(const Key&) const = default;
  };

  struct Slot {
    std::string image_id;  // This is the image of the last Maker, whose outcome the next two hold.
    std::shared_ptr<Template> python;
    std::optional<Error> error;
    Deadline made_at;
    std::int64_t copies = 0;
    bool is_being_made = false;
    std::jthread making;

    [[nodiscard]] bool is_usable() const {
      return python && !is_spent(copies, Clock::now() - made_at) && python->is_usable();
    }
  };

  // The caller holds the lock.
  void begin_making(Slot& slot, const std::string& image_id, Maker make) {
    slot.python.reset();
    slot.image_id = image_id;
    slot.making = std::jthread([this, &slot, make = std::move(make)](const std::stop_token& stop) {
      const Outcome outcome = make(stop);
      const std::lock_guard lock(mutex_);
      slot.python = outcome.value_or(nullptr);
      slot.error = outcome ? std::nullopt : std::optional(outcome.error());
      slot.made_at = Clock::now();
      slot.copies = 0;
      slot.is_being_made = false;
      made_.notify_all();
    });
    slot.is_being_made = true;
  }

  std::mutex mutex_;
  std::condition_variable_any made_;
  // No slot is erased, and the policy's languages bound their number. This is the last member, so
  // that the slots' threads end while the others still exist.
  std::map<Key, Slot> slots_;
};

}  // namespace mayfly::local

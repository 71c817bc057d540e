#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "backend/fork/template.hpp"

namespace mayfly::forking {

/// The templates of one policy, each started at its first use. Thread-safe.
class Templates {
 public:
  /// The policy must outlive this object.
  explicit Templates(const PolicySpec& policy) : policy_(policy) {}

  /// Returns the template for one more sandbox, or null if the sandbox starts its program itself.
  /// A template that is dead or spent, or has an outdated image, is replaced first.
  [[nodiscard]] Expected<std::shared_ptr<Template>> take(const std::shared_ptr<Starter>& starter,
                                                         const local::Launch& launch,
                                                         const std::stop_token& stop);

  /// Removes the templates that the next `take` would replace, to free what they hold.
  void drop_spent();

 private:
  struct Key {
    std::string image_name;
    std::vector<std::string> run;
    std::vector<std::string> preload;
    auto operator<=>(const Key&) const = default;
  };
  struct Slot {
    std::string image_id;  // This is the image of the last start, whose outcome the next two hold.
    std::shared_ptr<Template> python;
    std::optional<Error> error;
    Deadline started;
    std::int64_t forks = 0;
    bool is_starting = false;
    std::jthread starting;  // A start has its own thread, so no caller that hangs up can end it.

    [[nodiscard]] bool is_usable() const;
  };

  /// Returns null if the sandbox gets no template. The caller holds the lock for these two.
  [[nodiscard]] Slot* slot_for(const SandboxSpec& spec);
  void begin_start(Slot& slot, const std::shared_ptr<Starter>& starter,
                   const local::Launch& launch);

  const PolicySpec& policy_;
  std::mutex mutex_;
  std::condition_variable_any start_ended_;
  // No slot is erased, and the policy's languages bound their number. This is the last member, so
  // that the slots' threads end while the others still exist.
  std::map<Key, Slot> slots_;
};

}  // namespace mayfly::forking

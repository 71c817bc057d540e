#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/fork/template.hpp"
#include "base/gate.hpp"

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
    Gate turn{1};  // It guards the other members. Callers wait here while a template starts.
    std::shared_ptr<Template> python;
    std::string image_id;
    Deadline started;
    std::int64_t forks = 0;

    [[nodiscard]] bool is_usable() const;
  };

  /// Returns null if the sandbox gets no template.
  [[nodiscard]] Slot* slot_for(const SandboxSpec& spec);

  const PolicySpec& policy_;
  std::mutex mutex_;
  std::map<Key, Slot> slots_;  // No slot is erased. The policy's languages bound their number.
};

}  // namespace mayfly::forking

#pragma once

#include <mutex>
#include <set>
#include <string>

#include "mayfly/error.hpp"
#include "plan/commands.hpp"
#include "wire/messages.hpp"

namespace mayfly {

/// What keeps a run's variables for the next one.
enum class ContextKind { none, python, node, bash };

/// Says which of `node` and `bash` can keep a context for a language, if either can.
[[nodiscard]] ContextKind context_kind_of(const Commands& commands);

/// The contexts that a session's sandbox has, and those that it has yet to drop. One name can have
/// a set of variables in each language. Thread-safe.
class SessionContexts {
 public:
  [[nodiscard]] Expected<void> check_room_for(const std::string& name) const;
  [[nodiscard]] bool has(ContextKind kind, const std::string& name) const;
  void add(ContextKind kind, const std::string& name);
  /// Notes that the sandbox has lost one set of variables.
  void remove(ContextKind kind, const std::string& name);
  /// Notes that the sandbox has lost them all.
  void clear();

  /// Removes a context in every language. The sandbox learns of it with a later run.
  void forget(const std::string& name);
  /// The contexts that the interpreter must drop before its next run.
  [[nodiscard]] wire::Texts to_drop(ContextKind kind) const;
  void mark_dropped(ContextKind kind, const wire::Texts& names);

 private:
  using Context = std::pair<std::string, ContextKind>;

  mutable std::mutex mutex_;
  std::set<Context> live_;
  std::set<Context> forgotten_;
};

}  // namespace mayfly

#include "runner/session_contexts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "plan/code_file.hpp"
#include "request/limits.hpp"

namespace mayfly {

ContextKind context_kind_of(const Commands& commands) {
  // mayfly's own program takes the place of the code's file in the command.
  const bool runs_code_file = std::ranges::count(commands.run, commands.code_file) > 0;
  if (!runs_code_file || !commands.compile.empty()) return ContextKind::none;
  if (commands.is_node && commands.syntax == Syntax::javascript) return ContextKind::node;
  return code_reader_of(commands) == CodeReader::bash ? ContextKind::bash : ContextKind::none;
}

Expected<void> SessionContexts::check_room_for(const std::string& name) const {
  std::set<std::string_view> names{name};
  const std::lock_guard lock(mutex_);
  for (const Context& context : live_) names.insert(context.first);
  if (names.size() <= max_contexts) return {};
  return fail("invalid_request", fmt::format("the session has {} contexts already", max_contexts),
              "Use one of them, or another session.");
}

bool SessionContexts::has(ContextKind kind, const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return live_.contains({name, kind});
}

void SessionContexts::add(ContextKind kind, const std::string& name) {
  const std::lock_guard lock(mutex_);
  live_.emplace(name, kind);
}

void SessionContexts::remove(ContextKind kind, const std::string& name) {
  const std::lock_guard lock(mutex_);
  live_.erase({name, kind});
}

void SessionContexts::clear() {
  const std::lock_guard lock(mutex_);
  live_.clear();
  forgotten_.clear();
}

void SessionContexts::forget(const std::string& name) {
  const std::lock_guard lock(mutex_);
  // Bash has no process to tell. It starts afresh in a context that is not known here.
  live_.erase({name, ContextKind::bash});
  for (const ContextKind kind : {ContextKind::python, ContextKind::node}) {
    forgotten_.insert(live_.extract({name, kind}));
  }
}

wire::Texts SessionContexts::to_drop(ContextKind kind) const {
  wire::Texts names;
  const std::lock_guard lock(mutex_);
  for (const Context& context : forgotten_) {
    if (context.second == kind) names.push_back(context.first);
  }
  return names;
}

void SessionContexts::mark_dropped(ContextKind kind, const wire::Texts& names) {
  const std::lock_guard lock(mutex_);
  for (const std::string& name : names) forgotten_.erase({name, kind});
}

}  // namespace mayfly

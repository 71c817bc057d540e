#include "compat/e2b/contexts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "compat/e2b/sandbox.hpp"
#include "plan/sandbox_spec.hpp"
#include "request/limits.hpp"

namespace mayfly::compat::e2b {
namespace {

Failure no_such_context(const std::string& id) {
  return fail("not_found", fmt::format("the context {} was not found", quote(id)), "");
}

}  // namespace

Expected<Context> Contexts::add(Context context) {
  if (contexts_.size() >= max_contexts) {
    return fail("invalid_request", fmt::format("the sandbox has its {} contexts", max_contexts),
                "Remove one.");
  }
  return contexts_.emplace_back(std::move(context));
}

Expected<Context> Contexts::create(const std::string& language, const std::string& directory) {
  const std::lock_guard lock(mutex_);
  return add({.id = random_hex(16), .language = language, .directory = directory});
}

Expected<std::string> Contexts::default_for(const std::string& language) {
  std::string id = language == "python" ? "default" : "default-" + language;
  const std::lock_guard lock(mutex_);
  if (std::ranges::find(contexts_, id, &Context::id) != contexts_.end()) return id;
  const auto added =
      add({.id = id, .language = language, .directory = home_folder, .is_default = true});
  if (!added) return failure(added);
  return id;
}

std::vector<Context> Contexts::list() const {
  const std::lock_guard lock(mutex_);
  return contexts_;
}

Expected<Context> Contexts::count_execution(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(contexts_, id, &Context::id);
  if (found == contexts_.end()) return no_such_context(id);
  ++found->executions;
  return *found;
}

Expected<void> Contexts::restart(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(contexts_, id, &Context::id);
  if (found == contexts_.end()) return no_such_context(id);
  found->executions = 0;
  return {};
}

void Contexts::remove(const std::string& id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(contexts_,
                [&](const Context& context) { return context.id == id && !context.is_default; });
}

}  // namespace mayfly::compat::e2b

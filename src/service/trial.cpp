#include "service/trial.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/spec.hpp"
#include "runner/runner_parts.hpp"

namespace mayfly::service {
namespace {

Expected<void> start_sandbox(Runner& runner, const std::string& language,
                             const std::stop_token& stop) {
  const auto loan = RunnerParts::of(runner).pool.take(language, stop);
  if (!loan) return failure(loan);
  return {};
}

}  // namespace

Expected<void> try_successor(Runner& newer, Runner& current, const std::stop_token& stop) {
  const auto& languages = spec_of(newer.policy()).languages;
  const auto& known = spec_of(current.policy()).languages;
  for (const auto& [name, language] : languages) {
    const bool is_main =
        name == (languages.contains("python") ? "python" : languages.begin()->first);
    const bool is_unchanged = known.contains(name) && known.at(name) == language;
    if (is_unchanged && !is_main) continue;
    auto started = start_sandbox(newer, name, stop);
    if (started) continue;
    if (stop.stop_requested()) return started;
    // A host may never have had the image of a language that nobody uses.
    if (is_unchanged && !start_sandbox(current, name, stop)) continue;
    started.error().message.insert(
        0, fmt::format("the policy {} cannot run {}: ", quote(newer.policy().name()), name));
    return started;
  }
  return {};
}

}  // namespace mayfly::service

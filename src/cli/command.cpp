#include "cli/command.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/write_all.hpp"
#include "policy/load.hpp"

namespace mayfly::cli {

Option flag(std::string name, bool& target, std::string help) {
  return {std::move(name), std::move(help), [&target](auto& /*given*/) { target = true; },
          Option::Kind::flag};
}

Option value(std::string name, std::string& target, std::string help) {
  if (!target.empty()) help += fmt::format(" (default: {})", target);
  return {std::move(name), std::move(help), [&target](auto& given) { target = given.back(); },
          Option::Kind::one};
}

Option value(std::string name, std::optional<std::string>& target, std::string help) {
  return {std::move(name), std::move(help), [&target](auto& given) { target = given.back(); },
          Option::Kind::one};
}

Option values(std::string name, std::vector<std::string>& target, std::string help) {
  return {std::move(name), std::move(help), [&target](auto& given) { target = given; },
          Option::Kind::many};
}

void EngineFlags::add_to(Command& command) {
  command.options.push_back(value("--engine", engine, "Who starts the sandboxes"));
  command.options.push_back(
      value("--engine-timeout", timeout, "How long the engine may take over one call"));
}

Expected<RunnerOptions> EngineFlags::options() const {
  if (engine != "docker") {
    return fail("usage", fmt::format("this mayfly has no engine {}", quote(engine)),
                "Use --engine docker.");
  }
  return duration_flag("--engine-timeout", timeout).map([](auto time) {
    return RunnerOptions{.engine_timeout = time, .on_pull_progress = tell};
  });
}

Option policy_option(std::string& target) {
  return value("--policy", target,
               fmt::format("A YAML file, or one of: {}", join(shipped_policy_names())));
}

Expected<std::chrono::milliseconds> duration_flag(std::string_view name, const std::string& text) {
  const auto time = parse_duration(text);
  if (time && time->count() > 0 && *time <= std::chrono::hours(24)) return *time;
  return fail("usage",
              fmt::format("{} is {}, which is not a time from 1ms to 24h", name, quote(text)),
              "Give it a unit, as in 5s or 500ms.");
}

void print(std::string_view line) {
  if (write_all(STDOUT_FILENO, line)) write_all(STDOUT_FILENO, "\n");
}

void tell(std::string_view line) { write_all(STDERR_FILENO, fmt::format("mayfly: {}\n", line)); }

}  // namespace mayfly::cli

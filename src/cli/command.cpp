#include "cli/command.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cerrno>
#include <map>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/write_all.hpp"
#include "policy/load.hpp"

namespace mayfly::cli {
namespace {

std::atomic<int> print_error = 0;

}  // namespace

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
  const std::string default_engine = environment("MAYFLY_ENGINE");
  if (!default_engine.empty()) engine = default_engine;
  command.options.push_back(
      value("--engine", engine, "Who starts an OCI runtime: docker, containerd or oci"));
  command.options.push_back(
      value("--engine-timeout", timeout, "How long the engine may take over one call"));
}

void EngineFlags::add_with_pull_to(Command& command) {
  add_to(command);
  command.options.push_back(
      value("--pull", pull, "Which images to pull: those that are missing, or never any"));
}

Expected<RunnerOptions> EngineFlags::options() const {
  const std::map<std::string, EngineKind> kinds{{"docker", EngineKind::docker},
                                                {"containerd", EngineKind::containerd},
                                                {"oci", EngineKind::oci}};
  if (!kinds.contains(engine)) {
    return fail("usage", fmt::format("this mayfly has no engine {}", quote(engine)),
                "Use docker (for Podman too), containerd or oci. A runtime such as bubblewrap or "
                "qemu goes in the policy's `runtime`.");
  }
  const auto time = duration_flag("--engine-timeout", timeout);
  if (!time) return failure(time);
  if (pull != "missing" && pull != "never") {
    return fail("usage",
                fmt::format("--pull is {}, which is neither missing nor never", quote(pull)),
                "Give one of those. To update an image, pull it with `docker pull`.");
  }
  return RunnerOptions{.engine_timeout = *time,
                       .on_pull_progress = print_message,
                       .engine = kinds.at(engine),
                       .pull_missing_images = pull == "missing"};
}

Expected<RunnerOptions> EngineFlags::docker_options(std::string_view what) const {
  auto given = options();
  if (!given || given->engine == EngineKind::docker) return given;
  return fail("usage", fmt::format("{} needs Docker or Podman", what), "Give --engine docker.");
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
  if (write_all(STDOUT_FILENO, line) && write_all(STDOUT_FILENO, "\n")) return;
  // A reader such as `head` closes the pipe once it has what it wants.
  if (errno != EPIPE) print_error = errno;
}

Expected<void> check_printed() {
  if (print_error == 0) return {};
  return fail("unwritable_file", "cannot write to stdout: " + errno_text(print_error),
              "The command's work is done, but its output is lost. Send stdout elsewhere.");
}

void print_message(std::string_view message) {
  std::string text = "mayfly: ";
  for (const std::string_view line : split(message, '\n')) text += printable(line, SIZE_MAX) + "\n";
  write_all(STDERR_FILENO, text);
}

}  // namespace mayfly::cli

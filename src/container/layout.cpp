#include "container/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "container/paths.hpp"
#include "container/scratch.hpp"
#include "plan/scratch_folders.hpp"
#include "runner/command_line.hpp"

namespace mayfly::container {
namespace {

class Layout {
 public:
  Layout(Blueprint& blueprint, Images& images, const PolicySpec& policy, service::Caller& caller)
      : blueprint_(blueprint),
        images_(images),
        policy_(policy),
        caller_(caller),
        wanted_(blueprint.config.folders) {}

  Expected<void> decide(const BoundPaths& binds) {
    const Config& config = blueprint_.config;
    blueprint_.shape = {.image = blueprint_.image.names.front(),
                        .memory = config.memory,
                        .nano_cpus = config.nano_cpus,
                        .processes = config.processes};
    for (const std::string& volume : blueprint_.image.volumes) want(clean_path(volume));
    for (const auto& bound : binds) {
      if (bound->is_folder()) want(bound->bind().target);
    }
    if (auto fitted = fit(); !fitted) return fitted;

    if (auto made = provide(blueprint_.main.directory); !made) return failure(made);
    for (const auto& bound : binds) {
      if (bound->is_folder()) continue;
      if (auto made = provide_for_file(bound->bind()); !made) return made;
    }
    list_plain_folders();
    choose_python();
    for (std::string& warning : warnings_) blueprint_.main.warnings.push_back(std::move(warning));
    return {};
  }

 private:
  void want(const std::string& path) {
    if (std::ranges::count(wanted_, path, &WantedFolder::path) == 0) wanted_.push_back({path});
  }

  Expected<void> fit() {
    auto plan = plan_scratch(policy_, wanted_, blueprint_.config.shm);
    if (!plan) return failure(plan);
    blueprint_.shape.scratch = std::move(plan->folders);
    warnings_ = std::move(plan->warnings);
    return {};
  }

  // Makes sure that the folder exists. Returns false if it is one of the image's own.
  Expected<bool> provide(const std::string& folder) {
    if (!is_in_scratch(folder, blueprint_.shape.scratch)) {
      const auto exists = images_.has_folder(blueprint_.image, folder, blueprint_.shape, caller_);
      if (!exists) return failure(exists);
      if (*exists) return false;
    }
    want(folder);
    if (const auto fitted = fit(); !fitted) return failure(fitted);
    return true;
  }

  Expected<void> provide_for_file(const Bind& bind) {
    const auto is_writable = provide(parent_of(bind.target));
    if (!is_writable) return failure(is_writable);
    if (*is_writable) return {};
    return fail("forbidden",
                fmt::format("{}: a file cannot be copied to {}, because its folder "
                            "is one of the image's",
                            bind.field, quote(bind.target)),
                "Bind it into /workspace or into a new folder, or bind its whole folder.");
  }

  void list_plain_folders() {
    const std::vector<ScratchFolder>& scratch = blueprint_.shape.scratch;
    for (const WantedFolder& folder : wanted_) {
      if (std::ranges::count(scratch, folder.path, &ScratchFolder::path) > 0) continue;
      blueprint_.plain_folders.push_back(folder.path);
    }
  }

  // An interpreter can be started ahead only if nothing that it reads at its start is the client's.
  void choose_python() {
    const ProcessPlan& main = blueprint_.main;
    const auto code = find_inline_code(main.command);
    if (!code || code->language != "python" || !main.env.empty() || main.terminal) return;
    if (!blueprint_.config.resource_limits.empty()) return;
    if (std::ranges::count(blueprint_.plain_folders, main.directory) > 0) return;
    const std::string& python = main.command.front();
    const bool is_path = contains(python, "/");
    if (is_path && !python.starts_with("/usr/")) return;
    blueprint_.shape.python = python;
    blueprint_.shape.directory = main.directory;
  }

  Blueprint& blueprint_;
  Images& images_;
  const PolicySpec& policy_;
  service::Caller& caller_;
  std::vector<WantedFolder> wanted_;
  std::vector<std::string> warnings_;
};

}  // namespace

Expected<void> lay_out(Blueprint& blueprint, const BoundPaths& binds, Images& images,
                       const PolicySpec& policy, service::Caller& caller) {
  return Layout(blueprint, images, policy, caller).decide(binds);
}

}  // namespace mayfly::container

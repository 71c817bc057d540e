#pragma once

#include <functional>
#include <set>
#include <string>

#include "backend/docker/images.hpp"
#include "base/gate.hpp"

namespace mayfly::docker {

/// Images that are a Python image with its bytecode added. Docker Hub's Python images ship none,
/// and a read-only root never caches any, so every run would compile what it imports. Such an image
/// is named after its base's id, and the engine keeps it for later processes. Thread-safe.
class CompiledImages {
 public:
  CompiledImages(Engine& engine, std::function<void(std::string_view)> on_progress)
      : engine_(engine), on_progress_(std::move(on_progress)) {}

  /// As find_image, but with the id of that image's compiled form where the engine has one.
  [[nodiscard]] Expected<std::optional<Image>> find(const std::vector<std::string>& names,
                                                    const std::stop_token& stop);

  /// Builds the compiled form of the named image with its interpreter `python`, unless that is
  /// there or the engine has refused it. False if there is none afterwards.
  [[nodiscard]] bool derive(const std::string& name, const std::string& python,
                            const std::stop_token& stop);

 private:
  void report(const std::string& line) const;

  Engine& engine_;
  const std::function<void(std::string_view)> on_progress_;
  Gate one_build_{1};
  std::set<std::string> failed_;  // the bases' ids; guarded by one_build_
};

/// The line of a Dockerfile that compiles every module on the interpreter's path.
[[nodiscard]] std::string compile_step(const std::string& python);

/// Removes the compiled images that no container uses, and gives their names.
[[nodiscard]] Expected<std::vector<std::string>> sweep_compiled_images(Engine& engine);

}  // namespace mayfly::docker

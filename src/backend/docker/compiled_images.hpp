#pragma once

#include <functional>
#include <set>
#include <string>

#include "backend/docker/images.hpp"
#include "base/gate.hpp"

namespace mayfly::docker {

/// Finds and builds compiled images, which are Python images with their bytecode added. Docker
/// Hub's Python images ship none, and a read-only root never caches any, so every run would compile
/// what it imports. A compiled image is named after its base's id, and the engine keeps it for
/// later processes. Thread-safe.
class CompiledImages {
 public:
  CompiledImages(Engine& engine, std::function<void(std::string_view)> on_progress)
      : engine_(engine), on_progress_(std::move(on_progress)) {}

  /// Works like find_image, but gives the id of the image's compiled form if the engine has one.
  [[nodiscard]] Expected<std::optional<Image>> find(const std::vector<std::string>& names,
                                                    const std::stop_token& stop);

  /// Builds the compiled form of the named image with its interpreter `python`, unless that is
  /// there or the engine has refused it. Returns false if there is none afterwards.
  [[nodiscard]] bool derive(const std::string& name, const std::string& python,
                            const std::stop_token& stop);

 private:
  void report(const std::string& line) const;

  Engine& engine_;
  const std::function<void(std::string_view)> on_progress_;
  Gate one_build_{1};
  // These are the ids of the bases that the engine refused to compile. one_build_ guards them.
  std::set<std::string> failed_;
};

/// Tells whether the name is one that mayfly gives to compiled images.
[[nodiscard]] bool is_compiled_name(std::string_view name);

/// Returns the line of a Dockerfile that compiles every module on the interpreter's path.
[[nodiscard]] std::string compile_step(const std::string& python);

/// Removes the compiled images that no container uses, and returns their names.
[[nodiscard]] Expected<std::vector<std::string>> sweep_compiled_images(Engine& engine);

}  // namespace mayfly::docker

#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "backend/images/store.hpp"
#include "base/time.hpp"
#include "mayfly/runner.hpp"
#include "policy/spec.hpp"

namespace mayfly::images {

/// An engine that images can be copied from. Thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] virtual std::string engine() const = 0;
  /// What changes when the image does; empty if the engine has none, or does not answer.
  [[nodiscard]] virtual std::string version_of(const std::string& name,
                                               const std::stop_token& stop) = 0;
  [[nodiscard]] virtual Expected<Settings> unpack(const std::string& name,
                                                  const std::string& version,
                                                  const std::string& folder,
                                                  const std::stop_token& stop) = 0;
  /// Gets one of the images from its registry, if this engine can. Gives its name, or nothing.
  [[nodiscard]] virtual std::string pull(const std::vector<std::string>& /*names*/,
                                         const std::stop_token& /*stop*/) {
    return {};
  }
  /// Makes the name's version one that has Python's bytecode, if this engine can. False if not.
  [[nodiscard]] virtual bool compile_bytecode(const std::string& /*name*/,
                                              const std::string& /*python*/,
                                              const std::stop_token& /*stop*/) {
    return false;
  }
};
using Sources = std::vector<std::unique_ptr<Source>>;

/// Copies an image from the first engine that has it, unless the cache has that version. Null if
/// none has it.
[[nodiscard]] Expected<ImagePtr> copy(const Sources& sources, const std::string& name,
                                      const std::function<void(std::string_view)>& on_progress,
                                      const std::stop_token& stop);

/// Finds the first of a language's images that the cache or an engine has, else pulls one.
/// Thread-safe.
class Finder {
 public:
  Finder(Sources sources, std::function<void(std::string_view)> on_progress)
      : sources_(std::move(sources)), on_progress_(std::move(on_progress)) {}

  /// Cheap while nothing changes. A copy from an engine follows its original within seconds.
  [[nodiscard]] Expected<ImagePtr> get(const Language& language, const std::stop_token& stop);

  /// False once it is known that `get` would give another image. It copies and pulls nothing.
  [[nodiscard]] bool is_current(const Language& language, const std::string& image_id,
                                const std::stop_token& stop);

  /// Has the engine that an image was copied from compile it. True if `get` now gives that one.
  [[nodiscard]] bool compile_bytecode(const Language& language, const std::string& name,
                                      const std::stop_token& stop);

  /// The first of the names that the cache or an engine has, with nothing copied. Fails if none.
  [[nodiscard]] Expected<std::string> first_present_name(const Language& language);

 private:
  struct Known {
    ImagePtr image;
    std::string fingerprint;
    Deadline ask_again;
  };

  [[nodiscard]] Expected<ImagePtr> look_up(const Language& language, const std::stop_token& stop);
  /// What was last found, unless it is time to look again.
  [[nodiscard]] ImagePtr recall(const Language& language, const std::string& fingerprint);
  /// Null where the language's image is not in the cache, or the cache has an outdated copy.
  [[nodiscard]] Expected<ImagePtr> look_in_cache(const Language& language,
                                                 const std::stop_token& stop);
  void remember(const Language& language, const ImagePtr& image, const std::string& fingerprint);

  const Sources sources_;
  const std::function<void(std::string_view)> on_progress_;
  std::mutex mutex_;
  std::map<std::vector<std::string>, Known> known_;
};

}  // namespace mayfly::images

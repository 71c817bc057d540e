#pragma once

#include <mutex>
#include <optional>

#include "backend/common/recent_values.hpp"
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
  /// Returns a text that changes whenever the image does. It is empty if the engine lacks the
  /// image, or does not answer.
  [[nodiscard]] virtual std::string version_of(const std::string& name,
                                               const std::stop_token& stop) = 0;
  /// Describes the image as its author built it. Returns nothing if the engine lacks the image, or
  /// does not answer, and fails if the image is for another platform.
  [[nodiscard]] virtual Expected<std::optional<ImageInfo>> describe(
      const std::string& name, const std::stop_token& stop) = 0;
  /// Lists the engine's images, or none if it does not answer.
  [[nodiscard]] virtual std::vector<ImageInfo> list(const std::stop_token& stop) = 0;
  /// Unpacks that version of the image into "root" in the folder.
  [[nodiscard]] virtual Expected<Settings> unpack(const std::string& name,
                                                  const std::string& version,
                                                  const std::string& folder,
                                                  const std::stop_token& stop) = 0;
  /// Gets one of the images from its registry, and returns its name. The name is empty if this
  /// engine tries no pull, or does not answer. It fails if the registry does not give the image.
  [[nodiscard]] virtual Expected<std::string> pull(const std::vector<std::string>& /*names*/,
                                                   const std::stop_token& /*stop*/) {
    return "";
  }
  /// Makes the name stand for a version with Python's bytecode. Returns false if it cannot.
  [[nodiscard]] virtual bool compile_bytecode(const std::string& /*name*/,
                                              const std::string& /*python*/,
                                              const std::stop_token& /*stop*/) {
    return false;
  }
};
using Sources = std::vector<std::unique_ptr<Source>>;

/// Copies an image from the first engine that has it, unless the cache has that version. Returns
/// null if no engine has it.
[[nodiscard]] Expected<ImagePtr> copy(const Sources& sources, const std::string& name,
                                      const std::function<void(std::string_view)>& on_progress,
                                      const std::stop_token& stop);

/// Finds the first of a language's images that the cache or an engine has, else pulls one.
/// Thread-safe.
class Finder {
 public:
  Finder(Sources sources, std::function<void(std::string_view)> on_progress)
      : sources_(std::move(sources)), on_progress_(std::move(on_progress)) {}

  /// Returns the language's image. It is cheap while nothing changes. A copy from an engine follows
  /// its original within seconds.
  [[nodiscard]] Expected<ImagePtr> get(const Language& language, const std::stop_token& stop);

  /// Returns false once it is known that `get` would give another image. It copies and pulls
  /// nothing.
  [[nodiscard]] bool is_current(const Language& language, const std::string& image_id,
                                const std::stop_token& stop);

  /// Lets go of the images that have been replaced or removed in the cache since they were found,
  /// so that their files can be deleted.
  void forget_replaced();

  /// Has the engine that an image was copied from compile it. Returns true if `get` gives the
  /// compiled image from then on.
  [[nodiscard]] bool compile_bytecode(const Language& language, const std::string& name,
                                      const std::stop_token& stop);

  /// Returns the first of the language's image names that the cache or an engine has. It copies
  /// nothing, and fails with "image_missing" if there is none.
  [[nodiscard]] Expected<std::string> first_present_name(const Language& language);

  /// Describes the image that `get` would give for the name. It copies and pulls nothing, and is
  /// cheap while nothing changes.
  [[nodiscard]] Expected<std::optional<ImageInfo>> describe(const std::string& name,
                                                            const std::stop_token& stop);

  /// Lists the images of the cache and of the engines. A name is listed with the image that `get`
  /// would give for it.
  [[nodiscard]] Expected<std::vector<ImageInfo>> list(const std::stop_token& stop);

 private:
  struct Described {
    ImageInfo info;
    std::string fingerprint;
    Deadline ask_again;
  };

  struct Known {
    ImagePtr image;
    std::string fingerprint;
    Deadline ask_again;
  };

  [[nodiscard]] Expected<ImagePtr> look_up(const Language& language, const std::stop_token& stop);
  /// Returns the image that was last found, or null if it is time to look again.
  [[nodiscard]] ImagePtr recall(const Language& language, const std::string& fingerprint);
  /// Returns null if the language's image is not in the cache, or the cache has an outdated copy.
  [[nodiscard]] Expected<ImagePtr> look_in_cache(const Language& language,
                                                 const std::stop_token& stop);
  [[nodiscard]] Expected<std::optional<ImageInfo>> look_up_description(const std::string& name,
                                                                       const std::stop_token& stop);
  [[nodiscard]] std::optional<ImageInfo> recall_description(const std::string& name,
                                                            const std::string& fingerprint);
  void remember(const Language& language, const ImagePtr& image, const std::string& fingerprint);
  void forget(const Language& language);

  const Sources sources_;
  const std::function<void(std::string_view)> on_progress_;
  std::mutex mutex_;
  RecentValues<std::vector<std::string>, Known> known_;
  RecentValues<std::string, Described> described_;
};

}  // namespace mayfly::images

#include "backend/docker/image_source.hpp"

#include <fcntl.h>

#include "backend/docker/compiled_images.hpp"
#include "base/files.hpp"
#include "base/write_all.hpp"

namespace mayfly::docker {
namespace {

// With --engine containerd, the options' address is containerd's, and Docker is found as usual.
std::string docker_address(const RunnerOptions& options) {
  return options.engine == EngineKind::containerd ? "" : options.engine_address;
}

class ImageSource : public images::Source {
 public:
  explicit ImageSource(const RunnerOptions& options)
      : engine_(docker_address(options), options.engine_timeout),
        on_progress_(options.on_pull_progress),
        may_pull_(options.pull_missing_images) {}

  [[nodiscard]] std::string engine() const override { return "Docker"; }

  std::string version_of(const std::string& name, const std::stop_token& stop) override {
    const auto image = compiled_.find({name}, stop);
    // The name stands for an image of another platform, and unpacking it gives that error.
    if (!image && image.error().code == "bad_image") return name;
    return image && *image ? (*image)->id : "";
  }

  Expected<std::optional<ImageInfo>> describe(const std::string& name,
                                              const std::stop_token& stop) override {
    auto info = inspect_image(engine_, name, stop);
    if (!info && info.error().code != "bad_image") return std::nullopt;
    return info;
  }

  std::vector<ImageInfo> list(const std::stop_token& stop) override {
    return list_named_images(engine_, stop).value_or(std::vector<ImageInfo>());
  }

  Expected<images::Settings> unpack(const std::string& name, const std::string& version,
                                    const std::string& folder,
                                    const std::stop_token& stop) override {
    const std::string path = folder + "/saved.tar";
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) return unwritable(path);
    Expected<void> written;
    const auto write_part = [&](std::string_view bytes) {
      if (!write_all(file.get(), bytes)) written = unwritable(path);
      return written.has_value();
    };
    // The engine is silent while it gathers the layers, hence the long timeout.
    const auto saved =
        engine_.json("save the image " + name, {.path = "/images/" + url_escape(version) + "/get",
                                                .timeout = 10min,
                                                .stop = stop,
                                                .on_bytes = write_part});
    if (!written) return failure(written);
    if (!saved) return failure(saved);
    auto settings = images::unpack_archive(path, name, folder, stop);
    unlink(path.c_str());
    if (!settings) return settings;
    // What was saved may be the compiled form, which has another id and one more label.
    const auto original = describe(name, stop).value_or(std::nullopt);
    if (original) settings->original = *original;
    return settings;
  }

  Expected<std::string> pull(const std::vector<std::string>& names,
                             const std::stop_token& stop) override {
    if (!may_pull_ || name_to_pull(names).empty()) return "";
    const auto pulled = pull_image(engine_, names, on_progress_, stop);
    if (!pulled && pulled.error().code == "image_missing") return failure(pulled);
    return pulled ? pulled->name : "";
  }

  bool compile_bytecode(const std::string& name, const std::string& python,
                        const std::stop_token& stop) override {
    return compiled_.derive(name, python, stop);
  }

 private:
  Engine engine_;
  const std::function<void(std::string_view)> on_progress_;
  const bool may_pull_;
  CompiledImages compiled_{engine_, on_progress_};
};

}  // namespace

std::unique_ptr<images::Source> make_image_source(const RunnerOptions& options) {
  return std::make_unique<ImageSource>(options);
}

}  // namespace mayfly::docker

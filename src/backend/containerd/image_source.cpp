#include <fcntl.h>

#include "backend/containerd/client.hpp"
#include "backend/containerd/containerd.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/write_all.hpp"

namespace mayfly::containerd {
namespace {

class ImageSource : public images::Source {
 public:
  explicit ImageSource(const RunnerOptions& options) : client_(options) {}

  [[nodiscard]] std::string engine() const override { return "containerd"; }

  std::string version_of(const std::string& name, const std::stop_token& stop) override {
    const auto reply =
        client_.call({"images.v1.Images/Get", message({{1, images::full_name(name)}}), stop});
    // The reply's image, its target, and that one's digest.
    return field_of(field_of(field_of(reply.value_or(""), 1), 3), 2);
  }

  Expected<images::Settings> unpack(const std::string& name, const std::string& version,
                                    const std::string& folder,
                                    const std::stop_token& stop) override {
    return images::unpack_blobs(
        [&](const std::string& digest) { return download(digest, folder, stop); }, version, name,
        folder, stop);
  }

 private:
  [[nodiscard]] Expected<Fd> download(const std::string& digest, const std::string& folder,
                                      const std::stop_token& stop) const {
    const std::string path = folder + "/blob";
    Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file || unlink(path.c_str()) != 0) return unwritable(path);
    Expected<void> written;
    const auto read = client_.call({"content.v1.Content/Read",
                                    message({{1, digest}}),
                                    stop,
                                    {},
                                    false,
                                    [&](std::string_view reply) {
                                      if (!write_all(file.get(), field_of(reply, 2)))
                                        written = unwritable(path);
                                      return written.has_value();
                                    }});
    if (!written) return failure(written);
    if (!read) return failure(read);
    lseek(file.get(), 0, SEEK_SET);
    return file;
  }

  Client client_;
};

}  // namespace

std::unique_ptr<images::Source> make_image_source(const RunnerOptions& options) {
  return std::make_unique<ImageSource>(options);
}

}  // namespace mayfly::containerd

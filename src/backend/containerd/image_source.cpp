#include <fcntl.h>

#include "backend/containerd/client.hpp"
#include "backend/containerd/containerd.hpp"
#include "backend/containerd/messages.hpp"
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
    const auto reply = client_.call({.method = "images.v1.Images/Get",
                                     .request = request_by_name(images::full_name(name)),
                                     .stop = stop});
    if (!reply) return "";
    return read_image_digest(*reply);
  }

  Expected<images::Settings> unpack(const std::string& name, const std::string& version,
                                    const std::string& folder,
                                    const std::stop_token& stop) override {
    const auto read_blob = [&](const std::string& digest) {
      return download(digest, folder, stop);
    };
    return images::unpack_blobs(read_blob, version, name, folder, stop);
  }

 private:
  // Returns the blob as a file with no name, which takes up room in the folder until it is closed.
  [[nodiscard]] Expected<Fd> download(const std::string& digest, const std::string& folder,
                                      const std::stop_token& stop) const {
    const std::string path = folder + "/blob";
    Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) return unwritable(path);
    if (unlink(path.c_str()) != 0) return unwritable(path);

    Expected<void> written;
    const auto write_part = [&](std::string_view reply) {
      if (!write_all(file.get(), read_blob_part(reply))) written = unwritable(path);
      return written.has_value();
    };
    const auto read = client_.call({.method = "content.v1.Content/Read",
                                    .request = request_by_name(digest),
                                    .stop = stop,
                                    .on_reply = write_part});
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

#include <fcntl.h>
#include <sys/mman.h>

#include "backend/containerd/client.hpp"
#include "backend/containerd/containerd.hpp"
#include "backend/containerd/messages.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/write_all.hpp"
#include "policy/image_names.hpp"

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

  Expected<std::optional<ImageInfo>> describe(const std::string& name,
                                              const std::stop_token& stop) override {
    const std::string digest = version_of(name, stop);
    if (digest.empty()) return std::nullopt;
    auto info = describe_version(name, digest, stop);
    if (!info) return failure(info);
    return std::move(*info);
  }

  std::vector<ImageInfo> list(const std::stop_token& stop) override {
    const auto reply = client_.call({.method = "images.v1.Images/List", .stop = stop});
    std::vector<ImageInfo> listed;
    for (const auto& [name, digest] : read_image_digests(reply.value_or(""))) {
      if (!is_image_name(name)) continue;
      // An image that cannot be described here cannot be run either.
      auto info = describe_version(name, digest, stop);
      if (info) listed.push_back(std::move(*info));
    }
    return listed;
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
  [[nodiscard]] Expected<ImageInfo> describe_version(const std::string& name,
                                                     const std::string& version,
                                                     const std::stop_token& stop) const {
    const auto read_blob = [&](const std::string& digest) -> Expected<Fd> {
      const std::string path = "a file in memory";
      Fd file(memfd_create("blob", MFD_CLOEXEC));
      if (!file) return unwritable(path);
      return download_into(std::move(file), path, digest, stop);
    };
    auto info = images::describe_blobs(read_blob, version, name);
    if (info) info->names = {short_image_name(name)};
    return info;
  }

  // Returns the blob as a file with no name, which takes up room in the folder until it is closed.
  [[nodiscard]] Expected<Fd> download(const std::string& digest, const std::string& folder,
                                      const std::stop_token& stop) const {
    const std::string path = folder + "/blob";
    Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) return unwritable(path);
    if (unlink(path.c_str()) != 0) return unwritable(path);
    return download_into(std::move(file), path, digest, stop);
  }

  // `path` names the file in an error.
  [[nodiscard]] Expected<Fd> download_into(Fd file, const std::string& path,
                                           const std::string& digest,
                                           const std::stop_token& stop) const {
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

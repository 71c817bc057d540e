#include "backend/qemu/boot_files.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "backend/local/driver.hpp"
#include "backend/local/process.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::qemu {
namespace {

namespace fs = std::filesystem;

// One that the kernel has no file for is built in.
constexpr std::array module_names{"virtio_ring",    "virtio", "virtio_mmio",    "virtio_blk",
                                  "virtio_console", "crc16",  "crc32c_generic", "mbcache",
                                  "jbd2",           "ext4",   "overlay"};

Failure no_kernel(const std::string& why) {
  return fail("runtime_missing", "the runtime qemu needs a kernel, and " + why,
              "Install Debian's linux-image-cloud-amd64, or unpack it anywhere and set "
              "MAYFLY_KERNEL to its boot/vmlinuz-VERSION.");
}

std::vector<fs::directory_entry> files_under(const std::string& folder) {
  std::error_code ignored;
  return {fs::recursive_directory_iterator(folder, ignored), {}};
}

Expected<std::string> decompressed(const std::string& path) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_zstd(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_entry* entry = nullptr;
  if (archive_read_open_filename(reader.get(), path.c_str(), 64 * kib) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK)
    return unreadable(path);
  std::string bytes;
  std::array<char, 64 * kib> part;
  la_ssize_t count = 0;
  while ((count = archive_read_data(reader.get(), part.data(), part.size())) > 0)
    bytes.append(part.data(), static_cast<std::size_t>(count));
  if (count < 0) return unreadable(path);
  return bytes;
}

class Cpio {
 public:
  explicit Cpio(std::string path) : path_(std::move(path)) {
    archive_write_set_format_cpio_newc(writer_.get());
    sound_ = archive_write_open_filename(writer_.get(), path_.c_str()) == ARCHIVE_OK;
  }

  void add(const std::string& name, unsigned kind, std::string_view bytes = {}) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), kind | 0755U);
    archive_entry_set_size(entry.get(), std::ssize(bytes));
    sound_ = sound_ && archive_write_header(writer_.get(), entry.get()) == ARCHIVE_OK &&
             archive_write_data(writer_.get(), bytes.data(), bytes.size()) == std::ssize(bytes);
  }

  Expected<void> finish() {
    if (!sound_ || archive_write_close(writer_.get()) != ARCHIVE_OK) return unwritable(path_);
    return {};
  }

 private:
  const std::string path_;
  const std::unique_ptr<archive, int (*)(archive*)> writer_{archive_write_new(),
                                                            archive_write_free};
  bool sound_ = false;
};

Expected<void> write_initrd(const Kernel& kernel, const std::string& layer,
                            const std::string& path) {
  Cpio cpio(path);
  for (const fs::directory_entry& entry : files_under(layer)) {
    const auto bytes = entry.is_directory() ? "" : read_file(entry.path(), {64 * mib});
    if (!bytes) return failure(bytes);
    cpio.add(entry.path().lexically_relative(layer), entry.is_directory() ? S_IFDIR : S_IFREG,
             *bytes);
  }
  cpio.add(wire::modules_folder, S_IFDIR);
  // A package that was only unpacked has no modules.dep to ask.
  const auto all = files_under(kernel.modules);
  for (int number = 0; const std::string name : module_names) {
    const auto found = std::ranges::find_if(all, [&](const fs::directory_entry& entry) {
      return entry.path().filename().native().starts_with(name + ".ko");
    });
    if (found == all.end()) continue;
    const auto bytes = decompressed(found->path());
    if (!bytes) return failure(bytes);
    cpio.add(fmt::format("{}/{}", wire::modules_folder, number++), S_IFREG, *bytes);
  }
  return cpio.finish();
}

Expected<void> write_disk(const std::string& root, const std::string& path) {
  std::int64_t inodes = 1000;
  std::int64_t bytes = 32 * mib;
  for (const fs::directory_entry& entry : files_under(root)) {
    struct stat status {};
    lstat(entry.path().c_str(), &status);
    ++inodes;
    bytes += status.st_size + status.st_size / 16 + 8 * kib;
  }
  return local::run_tool({find_program("mke2fs"), "-q", "-t", "ext4", "-b", "4096", "-m", "0", "-O",
                          "^has_journal", "-N", std::to_string(inodes), "-d", root, path,
                          fmt::format("{}k", bytes / kib)})
      .map([](auto&& /*said*/) {});
}

}  // namespace

Expected<Kernel> find_kernel() {
  std::string image = environment("MAYFLY_KERNEL");
  for (const std::string& path : cache::entries(image.empty() ? "/boot" : "")) {
    if (path.starts_with("/boot/vmlinuz-") && contains(path, "cloud") &&
        strverscmp(path.c_str(), image.c_str()) > 0)
      image = path;
  }
  if (image.empty()) return no_kernel("/boot has no cloud kernel");
  std::error_code error;
  const fs::path path = fs::canonical(image, error);
  if (error) return no_kernel(fmt::format("{}: {}", printable(image), error.message()));
  const std::string name = path.filename();
  for (const char* modules : {"lib/modules", "usr/lib/modules"}) {
    const fs::path folder =
        path.parent_path().parent_path() / modules / name.substr(name.find('-') + 1);
    if (fs::is_directory(folder, error)) return Kernel{path, folder};
  }
  return no_kernel(printable(image) + " has no modules in ../lib/modules");
}

Expected<cache::LockedFolder> find_or_make_initrd(const Kernel& kernel, const std::string& layer) {
  std::error_code ignored;
  const auto changed = fs::last_write_time(kernel.image, ignored).time_since_epoch().count();
  return cache::find_or_fill(
      "programs", sha256(fmt::format("{}\n{}\n{}", kernel.image, changed, layer)).substr(0, 24),
      [&](const std::string& folder) { return write_initrd(kernel, layer, folder + "/initrd"); });
}

Expected<std::string> find_or_make_disk(const images::CachedImage& image) {
  return cache::find_or_fill(
             "images" / fs::path(image.folder.path).filename(), "disk",
             [&](const std::string& folder) { return write_disk(image.root(), folder + "/ext4"); })
      .map([](const cache::LockedFolder& held) { return held.path + "/ext4"; });
}

}  // namespace mayfly::qemu

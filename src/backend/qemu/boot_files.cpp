#include "backend/qemu/boot_files.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>

#include "backend/common/archive_writer.hpp"
#include "backend/local/process.hpp"
#include "backend/local/program_driver.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::qemu {
namespace {

namespace fs = std::filesystem;

// The supervisor loads these modules in this order. A module that has no file is built in.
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
  while (true) {
    const la_ssize_t count = archive_read_data(reader.get(), part.data(), part.size());
    if (count < 0) return unreadable(path);
    if (count == 0) return bytes;
    bytes.append(part.data(), static_cast<std::size_t>(count));
  }
}

Expected<void> add_layer(const std::string& layer, std::vector<ArchiveEntry>& entries) {
  for (const fs::directory_entry& file : files_under(layer)) {
    const std::string path = file.path().lexically_relative(layer);
    if (file.is_directory()) {
      entries.push_back({.path = path, .is_folder = true});
      continue;
    }
    auto content = read_file(file.path(), {64 * mib});
    if (!content) return failure(content);
    entries.push_back({path, std::move(*content)});
  }
  return {};
}

Expected<void> add_modules(const Kernel& kernel, std::vector<ArchiveEntry>& entries) {
  entries.push_back({.path = wire::modules_folder, .is_folder = true});
  // A package that was only unpacked has no modules.dep to ask, so its files are searched.
  const std::vector<fs::directory_entry> files = files_under(kernel.modules);
  int number = 0;
  for (const std::string name : module_names) {
    const auto found = std::ranges::find_if(files, [&](const fs::directory_entry& file) {
      return file.path().filename().native().starts_with(name + ".ko");
    });
    if (found == files.end()) continue;
    auto content = decompressed(found->path());
    if (!content) return failure(content);
    entries.push_back({fmt::format("{}/{}", wire::modules_folder, number), std::move(*content)});
    ++number;
  }
  return {};
}

Expected<void> write_initrd(const Kernel& kernel, const std::string& layer,
                            const std::string& path) {
  std::vector<ArchiveEntry> entries;
  auto added = add_layer(layer, entries);
  if (added) added = add_modules(kernel, entries);
  if (!added) return added;
  const auto initrd = write_archive(ArchiveFormat::cpio, entries);
  if (!initrd) return failure(initrd);
  return create_file(path, *initrd, 0644);
}

Expected<void> write_disk(const std::string& root, const std::string& path) {
  // The disk has room for each file, for the file system's records of it, and some to spare.
  std::int64_t inodes = 1000;
  std::int64_t bytes = 32 * mib;
  for (const fs::directory_entry& entry : files_under(root)) {
    struct stat status {};
    lstat(entry.path().c_str(), &status);
    const std::int64_t overhead = status.st_size / 16 + 8 * kib;
    bytes += status.st_size + overhead;
    ++inodes;
  }
  const auto made = local::run_tool({find_program("mke2fs"), "-q", "-t", "ext4", "-b", "4096", "-m",
                                     "0", "-O", "^has_journal", "-N", std::to_string(inodes), "-d",
                                     root, path, fmt::format("{}k", bytes / kib)});
  if (!made) return failure(made);
  return {};
}

// Returns an empty path if there is none.
std::string newest_cloud_kernel() {
  std::string newest;
  for (const std::string& path : cache::entries("/boot")) {
    const bool is_cloud_kernel = path.starts_with("/boot/vmlinuz-") && contains(path, "cloud");
    if (is_cloud_kernel && strverscmp(path.c_str(), newest.c_str()) > 0) newest = path;
  }
  return newest;
}

}  // namespace

Expected<Kernel> find_kernel() {
  std::string image = environment("MAYFLY_KERNEL");
  if (image.empty()) image = newest_cloud_kernel();
  if (image.empty()) return no_kernel("/boot has no cloud kernel");
  std::error_code error;
  const fs::path path = fs::canonical(image, error);
  if (error) return no_kernel(fmt::format("{}: {}", printable(image), error.message()));

  // The kernel is TOP/boot/vmlinuz-VERSION.
  const fs::path top = path.parent_path().parent_path();
  const std::string name = path.filename();
  const std::string version = name.substr(name.find('-') + 1);
  for (const char* modules : {"lib/modules", "usr/lib/modules"}) {
    const fs::path folder = top / modules / version;
    if (fs::is_directory(folder, error)) return Kernel{path, folder};
  }
  return no_kernel(printable(image) + " has no modules in ../lib/modules");
}

Expected<cache::LockedFolder> find_or_make_initrd(const Kernel& kernel, const std::string& layer) {
  std::error_code ignored;
  const auto modified = fs::last_write_time(kernel.image, ignored).time_since_epoch().count();
  const std::string name =
      cache::name_for(fmt::format("{}\n{}\n{}", kernel.image, modified, layer));
  return cache::find_or_fill("programs", name, [&](const std::string& folder) {
    return write_initrd(kernel, layer, folder + "/initrd");
  });
}

Expected<std::string> find_or_make_disk(const images::CachedImage& image) {
  const std::string image_folder = "images" / fs::path(image.folder.path).filename();
  const auto disk_folder = cache::find_or_fill(
      image_folder, "disk",
      [&](const std::string& folder) { return write_disk(image.root(), folder + "/ext4"); });
  if (!disk_folder) return failure(disk_folder);
  return disk_folder->path + "/ext4";
}

}  // namespace mayfly::qemu

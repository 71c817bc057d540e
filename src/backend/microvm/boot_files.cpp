#include "backend/microvm/boot_files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "backend/common/archive_writer.hpp"
#include "backend/local/process.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "wire/confinement.hpp"

namespace mayfly::microvm {
namespace {

namespace fs = std::filesystem;

// The supervisor loads these modules in this order. A module that has no file is built in.
std::vector<std::string> module_names(const BootNeeds& needs) {
  std::vector<std::string> names{"virtio_ring", "virtio",         "virtio_mmio", "virtio_blk",
                                 "crc16",       "crc32c_generic", "mbcache",     "jbd2",
                                 "ext4",        "overlay"};
  names.insert(names.end(), needs.link_modules.begin(), needs.link_modules.end());
  return names;
}

std::vector<fs::directory_entry> files_under(const std::string& folder) {
  std::error_code ignored;
  return {fs::recursive_directory_iterator(folder, ignored), {}};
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

Expected<void> add_modules(const Kernel& kernel, const BootNeeds& needs,
                           std::vector<ArchiveEntry>& entries) {
  entries.push_back({.path = wire::modules_folder, .is_folder = true});
  // A package that was only unpacked has no modules.dep to ask, so its files are searched.
  const std::vector<fs::directory_entry> files = files_under(kernel.modules);
  int number = 0;
  for (const std::string& name : module_names(needs)) {
    const auto found = std::ranges::find_if(files, [&](const fs::directory_entry& file) {
      return file.path().filename().native().starts_with(name + ".ko");
    });
    if (found == files.end()) continue;
    auto content = read_module(found->path());
    if (!content) return failure(content);
    entries.push_back({fmt::format("{}/{}", wire::modules_folder, number), std::move(*content)});
    ++number;
  }
  return {};
}

Expected<void> write_initrd(const Kernel& kernel, const std::string& layer, const BootNeeds& needs,
                            const std::string& path) {
  std::vector<ArchiveEntry> entries;
  auto added = add_layer(layer, entries);
  if (added) added = add_modules(kernel, needs, entries);
  if (!added) return added;
  const auto initrd = write_archive(ArchiveFormat::cpio, entries);
  if (!initrd) return failure(initrd);
  return create_file(path, *initrd, 0644);
}

Expected<void> write_kernel(const Kernel& kernel, const BootNeeds& needs, const std::string& path) {
  const auto program = needs.wants_elf_kernel ? read_elf_kernel(kernel.image)
                                              : read_file(kernel.image, max_kernel_size);
  if (!program) return failure(program);
  return create_file(path, *program, 0644);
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

}  // namespace

Expected<cache::LockedFolder> find_or_make_boot_folder(const Kernel& kernel,
                                                       const std::string& layer,
                                                       const BootNeeds& needs) {
  std::error_code ignored;
  const auto modified = fs::last_write_time(kernel.image, ignored).time_since_epoch().count();
  const std::string name =
      cache::name_for(fmt::format("{}\n{}\n{}\n{}\n{}", kernel.image, modified, layer,
                                  join(module_names(needs)), needs.wants_elf_kernel));
  return cache::find_or_fill("programs", name, [&](const std::string& folder) {
    auto written = write_initrd(kernel, layer, needs, folder + "/" + initrd_name);
    if (!written) return written;
    return write_kernel(kernel, needs, folder + "/" + kernel_name);
  });
}

Expected<std::string> find_or_make_disk(const images::CachedImage& image) {
  const std::string image_folder = "images" / fs::path(image.folder.path).filename();
  const auto disk_folder = cache::find_or_fill(
      image_folder, "disk",
      [&](const std::string& folder) { return write_disk(image.root(), folder + "/ext4"); });
  if (!disk_folder) return failure(disk_folder);
  std::string disk = disk_folder->path + "/ext4";
  // Firecracker opens the disk without root's rights, and mke2fs has obeyed mayfly's umask.
  if (chmod(disk.c_str(), 0644) != 0) return unwritable(disk);
  return disk;
}

}  // namespace mayfly::microvm

#include "backend/microvm/kernel.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "backend/common/cache.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::microvm {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view elf_magic = "\177ELF";
constexpr std::string_view gzip_magic = "\x1f\x8b";
constexpr const char* how_to_get_kernel =
    "Install Debian's linux-image-cloud-amd64, or unpack it anywhere and set MAYFLY_KERNEL to its "
    "boot/vmlinuz-VERSION.";

// These are the places of the fields in a bzImage's header, as Linux's x86 boot protocol has them.
constexpr std::size_t setup_sectors_at = 0x1f1;
constexpr std::size_t header_magic_at = 0x202;
constexpr std::size_t payload_offset_at = 0x248;
constexpr std::size_t payload_length_at = 0x24c;
constexpr std::size_t header_end = 0x250;
constexpr std::size_t sector_size = 512;

Failure no_kernel(const std::string& runtime, const std::string& why) {
  return fail("runtime_missing", fmt::format("the runtime {} needs a kernel, and {}", runtime, why),
              how_to_get_kernel);
}

Failure unusable_file(const std::string& path, const std::string& why) {
  return fail("unreadable_file", fmt::format("cannot use {}: {}", printable(path), why),
              how_to_get_kernel);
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

// Bytes that are not compressed come back as they are. `path` is the file that they are from.
Expected<std::string> decompress(std::string_view packed, const std::string& path) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_lz4(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_zstd(reader.get());
  archive_read_support_format_raw(reader.get());
  const Failure damaged = unusable_file(path, "it is damaged, or cut short");
  archive_entry* entry = nullptr;
  if (archive_read_open_memory(reader.get(), packed.data(), packed.size()) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK)
    return damaged;
  std::string bytes;
  std::array<char, 64 * kib> part;
  while (std::ssize(bytes) <= max_kernel_size.count) {
    const la_ssize_t count = archive_read_data(reader.get(), part.data(), part.size());
    if (count < 0) return damaged;
    if (count == 0) return bytes;
    bytes.append(part.data(), static_cast<std::size_t>(count));
  }
  return unusable_file(path, "it unpacks to more than " + format_size(max_kernel_size));
}

std::size_t read_uint32(std::string_view bytes, std::size_t offset) {
  std::uint32_t number = 0;
  std::memcpy(&number, &bytes[offset], sizeof number);
  return le32toh(number);
}

// Returns the compressed kernel inside a bzImage, or nothing if the bytes are no whole bzImage.
std::optional<std::string_view> find_payload(std::string_view image) {
  if (image.size() < header_end || image.substr(header_magic_at, 4) != "HdrS") return std::nullopt;
  const std::size_t setup_sectors = static_cast<unsigned char>(image[setup_sectors_at]);
  const std::size_t start =
      (1 + setup_sectors) * sector_size + read_uint32(image, payload_offset_at);
  const std::size_t length = read_uint32(image, payload_length_at);
  constexpr std::size_t size_field = sizeof(std::uint32_t);
  if (length < size_field || start + length > image.size()) return std::nullopt;
  std::string_view payload = image.substr(start, length);
  // A payload ends in its unpacked size. Only gzip has that field in its own format.
  if (!payload.starts_with(gzip_magic)) payload.remove_suffix(size_field);
  return payload;
}

}  // namespace

Expected<Kernel> find_kernel(const std::string& runtime) {
  std::string image = environment("MAYFLY_KERNEL");
  if (image.empty()) image = newest_cloud_kernel();
  if (image.empty()) return no_kernel(runtime, "/boot has no cloud kernel");
  std::error_code error;
  const fs::path path = fs::canonical(image, error);
  if (error) return no_kernel(runtime, fmt::format("{}: {}", printable(image), error.message()));

  // The kernel is TOP/boot/vmlinuz-VERSION.
  const fs::path top = path.parent_path().parent_path();
  const std::string name = path.filename();
  const std::string version = name.substr(name.find('-') + 1);
  for (const char* modules : {"lib/modules", "usr/lib/modules"}) {
    const fs::path folder = top / modules / version;
    if (fs::is_directory(folder, error)) return Kernel{path, folder};
  }
  return no_kernel(runtime, printable(image) + " has no modules in ../lib/modules");
}

Expected<std::string> read_elf_kernel(const std::string& path) {
  auto image = read_file(path, max_kernel_size);
  if (!image || image->starts_with(elf_magic)) return image;
  const auto payload = find_payload(*image);
  if (!payload) return unusable_file(path, "it is not a whole Linux kernel for x86-64");
  auto kernel = decompress(*payload, path);
  if (!kernel || kernel->starts_with(elf_magic)) return kernel;
  return unusable_file(path, "it is not compressed with gzip, LZ4, xz or zstd");
}

Expected<std::string> read_module(const std::string& path) {
  const auto packed = read_file(path, max_kernel_size);
  if (!packed) return failure(packed);
  return decompress(*packed, path);
}

}  // namespace mayfly::microvm

#include "compat/docker/decompress.hpp"

#include <archive.h>

#include <array>
#include <memory>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::compat::docker {
namespace {

struct Compression {
  std::string_view magic;
  int filter;
  /// It returns null if libarchive lacks the library, and would start a program in its place.
  const char* (*library_version)();
};

constexpr std::array compressions{
    Compression{"\x1F\x8B\x08", ARCHIVE_FILTER_GZIP, archive_zlib_version},
    Compression{"BZh", ARCHIVE_FILTER_BZIP2, archive_bzlib_version},
    Compression{"\xFD\x37\x7A\x58\x5A", ARCHIVE_FILTER_XZ, archive_liblzma_version},
};

const Compression* compression_of(std::string_view bytes) {
  // A plain tar starts with a file's name, which may look like any of the above.
  constexpr std::size_t tar_magic_offset = 257;
  if (bytes.size() > tar_magic_offset && bytes.substr(tar_magic_offset).starts_with("ustar")) {
    return nullptr;
  }
  for (const Compression& compression : compressions) {
    if (bytes.starts_with(compression.magic)) return &compression;
  }
  return nullptr;
}

Failure cannot_decompress(const char* cause) {
  return fail("invalid_request",
              "cannot decompress the archive: " + printable(cause == nullptr ? "damaged" : cause),
              "Send the whole archive, or send it without compression.");
}

}  // namespace

bool is_compressed(std::string_view bytes) { return compression_of(bytes) != nullptr; }

Expected<std::string> decompress(std::string_view bytes, Bytes limit, const ClaimRoom& claim_room) {
  const Compression* compression = compression_of(bytes);
  if (compression == nullptr || compression->library_version() == nullptr) {
    return cannot_decompress("this host's libarchive lacks its compression");
  }

  // The filter is named, because libarchive's own detection would undo layer after layer.
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_format_raw(reader.get());
  archive_entry* entry = nullptr;
  if (archive_read_append_filter(reader.get(), compression->filter) != ARCHIVE_OK ||
      archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK) {
    // libarchive cannot tell these apart, and an archive that is cut short must not pass for empty.
    return cannot_decompress("it is damaged or cut short, or it holds no bytes");
  }

  std::string plain;
  while (std::ssize(plain) <= limit.count) {
    const void* block = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(reader.get(), &block, &size, &offset);
    if (status == ARCHIVE_EOF) break;
    if (status != ARCHIVE_OK) return cannot_decompress(archive_error_string(reader.get()));
    if (claim_room) {
      const auto claimed = claim_room({static_cast<std::int64_t>(size)});
      if (!claimed) return failure(claimed);
    }
    plain.append(static_cast<const char*>(block), size);
  }
  return plain;
}

}  // namespace mayfly::compat::docker

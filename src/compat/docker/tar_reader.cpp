#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <map>
#include <memory>
#include <utility>

#include "base/fail.hpp"
#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "compat/docker/decompress.hpp"
#include "compat/docker/tar.hpp"
#include "container/clean_path.hpp"
#include "request/names.hpp"
#include "wire/frames.hpp"

namespace mayfly::compat::docker {
namespace {

using container::FileEntry;

// The limit on the headers of one entry, which hold its long names, attributes and sparse map.
constexpr std::size_t max_tar_header_size = 64 * kib;
// What a decompressed archive may have beside its files' contents.
constexpr std::int64_t max_tar_overhead = 8 * mib;
// These are the permissions and the sticky bit, without setuid and setgid.
constexpr std::uint32_t kept_tar_mode_bits = 01777;

Failure bad_tar(const std::string& problem, std::string fix) {
  return fail("invalid_request", "cannot read the archive: " + problem, std::move(fix));
}

Failure tar_too_large(Bytes limit) {
  return fail("request_too_large",
              fmt::format("the archive's files are larger than {} in all", format_size(limit)),
              "Send less, or raise filesystem.workspace in the policy.");
}

// Returns a name as a relative and normalised path, which is empty for the top folder.
Expected<std::string> path_in_tar(const char* name) {
  const std::string_view given = name == nullptr ? "" : name;
  if (is_one_of("..", given, '/')) {
    return bad_tar(fmt::format("the path {} has '..'", quote(given)),
                   "Pack the files from a folder that holds all of them.");
  }
  std::string path = container::clean_path(given).substr(1);
  if (!path.empty() && !is_workspace_path(path)) {
    return bad_tar(
        fmt::format("the path {} is too long", quote(given)),
        fmt::format("Keep a path within {} bytes, and each name within 255.", wire::max_path));
  }
  return path;
}

// Reads the entries of a tar that is not compressed.
class PlainTarReader {
 public:
  PlainTarReader(std::string_view bytes, Bytes limit) : unread_(bytes), limit_(limit) {}

  Expected<std::vector<FileEntry>> read_all() {
    archive_read_support_format_tar(reader_.get());
    if (archive_read_open(reader_.get(), this, nullptr, give_block, nullptr) != ARCHIVE_OK) {
      return damaged();
    }
    for (std::size_t count = 0;;) {
      archive_entry* header = nullptr;
      allowance_ = max_tar_header_size;
      const int status = archive_read_next_header(reader_.get(), &header);
      if (status == ARCHIVE_EOF) return std::move(entries_);
      if (status != ARCHIVE_OK && !only_warned_of_encoding(status)) return damaged();
      allowance_ = SIZE_MAX;

      auto entry = read_entry(header);
      if (!entry) return failure(entry);
      // The archive's own top folder is not counted the first time.
      const bool is_top = entry->path.empty();
      if (!is_top || std::exchange(has_top_, true)) ++count;
      if (count > wire::max_files) {
        return fail(
            "request_too_large",
            fmt::format("the archive has more than {} entries", wire::max_files),
            "Send fewer at a time, or send it as one file and unpack that in the container.");
      }
      if (!is_top) add(std::move(*entry));
    }
  }

 private:
  // libarchive reads through this function, which stops it in a header that is too large.
  static la_ssize_t give_block(archive* reader, void* self, const void** block) noexcept {
    auto& tar = *static_cast<PlainTarReader*>(self);
    if (tar.allowance_ == 0) {
      tar.header_too_large_ = true;
      archive_set_error(reader, EFBIG, "a header is too large");
      return ARCHIVE_FATAL;
    }
    constexpr std::size_t block_size = 8 * kib;
    const std::size_t size = std::min({tar.unread_.size(), tar.allowance_, block_size});
    *block = tar.unread_.data();
    tar.unread_.remove_prefix(size);
    tar.allowance_ -= size;
    return static_cast<la_ssize_t>(size);
  }

  [[nodiscard]] std::string_view last_error() const {
    const char* text = archive_error_string(reader_.get());
    return text == nullptr ? "it is damaged" : text;
  }

  // libarchive warns of each name that is not ASCII, and then keeps its bytes, as we want.
  [[nodiscard]] bool only_warned_of_encoding(int status) const {
    return status == ARCHIVE_WARN && contains(last_error(), "can't be converted");
  }

  [[nodiscard]] Failure damaged() const {
    if (header_too_large_) {
      return bad_tar(fmt::format("an entry has more than {} bytes of headers", max_tar_header_size),
                     "Pack it without extended attributes.");
    }
    return bad_tar(printable(last_error()),
                   "Send a whole tar. It may be compressed once, with gzip, bzip2 or xz.");
  }

  Expected<FileEntry> read_entry(archive_entry* header) {
    auto path = path_in_tar(archive_entry_pathname(header));
    if (!path) return failure(path);
    const std::uint32_t type = archive_entry_filetype(header);
    if (path->empty() && type != S_IFDIR) {
      return bad_tar("a file has no name", "Give each file a name.");
    }

    FileEntry entry{.path = std::move(*path),
                    .mode = type | (archive_entry_perm(header) & kept_tar_mode_bits),
                    .modified_seconds = archive_entry_mtime(header)};
    Expected<void> filled;
    if (const char* original = archive_entry_hardlink(header)) {
      filled = copy_original(original, entry);
    } else if (type == S_IFREG) {
      filled = read_content(archive_entry_size(header), entry);
    } else if (type == S_IFLNK) {
      filled = set_link_target(archive_entry_symlink(header), entry);
    } else if (type != S_IFDIR) {
      return bad_tar(fmt::format("{} is a device, a pipe or a socket", quote(entry.path)),
                     "Send only files, folders and links.");
    }
    if (!filled) return failure(filled);
    if (archive_read_data_skip(reader_.get()) != ARCHIVE_OK) return damaged();
    return entry;
  }

  Expected<void> count_bytes(std::int64_t size) {
    if (size < 0 || size > limit_.count - total_size_) return tar_too_large(limit_);
    total_size_ += size;
    return {};
  }

  // The size of a sparse file includes its holes, which stay zero here.
  Expected<void> read_content(std::int64_t size, FileEntry& entry) {
    if (auto counted = count_bytes(size); !counted) return counted;
    entry.content.resize(static_cast<std::size_t>(size));
    while (true) {
      const void* block = nullptr;
      std::size_t length = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(reader_.get(), &block, &length, &offset);
      if (status == ARCHIVE_EOF) return {};
      if (status != ARCHIVE_OK) return damaged();
      if (offset < 0 || offset > size || std::cmp_greater(length, size - offset)) return damaged();
      std::copy_n(static_cast<const char*>(block), length, entry.content.begin() + offset);
    }
  }

  static Expected<void> set_link_target(const char* target, FileEntry& entry) {
    entry.link_target = target == nullptr ? "" : target;
    if (!entry.link_target.empty() && entry.link_target.size() <= wire::max_path) return {};
    return bad_tar(fmt::format("the link {} has no usable target", quote(entry.path)),
                   fmt::format("Give it a target of 1 to {} bytes.", wire::max_path));
  }

  // A hard link becomes a copy of the earlier entry that it names.
  Expected<void> copy_original(const char* name, FileEntry& entry) {
    const auto path = path_in_tar(name);
    if (!path) return failure(path);
    const auto found = index_of_path_.find(*path);
    if (found == index_of_path_.end() || S_ISDIR(entries_[found->second].mode)) {
      return bad_tar(fmt::format("{} is a hard link to {}, which is not an earlier file in it",
                                 quote(entry.path), quote(name)),
                     "Pack the file itself.");
    }
    const FileEntry& original = entries_[found->second];
    if (auto counted = count_bytes(std::ssize(original.content)); !counted) return counted;
    entry.mode = original.mode;
    entry.content = original.content;
    entry.link_target = original.link_target;
    return {};
  }

  // As when a tar is unpacked, the last entry with a path wins.
  void add(FileEntry entry) {
    const auto [known, is_new] = index_of_path_.emplace(entry.path, entries_.size());
    if (is_new) entries_.emplace_back();
    entries_[known->second] = std::move(entry);
  }

  std::string_view unread_;
  std::size_t allowance_ = max_tar_header_size;
  bool header_too_large_ = false;
  bool has_top_ = false;
  Bytes limit_;
  std::int64_t total_size_ = 0;
  std::vector<FileEntry> entries_;
  std::map<std::string, std::size_t> index_of_path_;
  std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
};

Expected<std::vector<FileEntry>> read_plain_tar(std::string_view bytes, Bytes limit) {
  if (bytes.empty()) return {};
  // In any other locale, libarchive would convert or normalise the names.
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const locale_t before = uselocale(c_locale);
  const ScopeExit restore([before] { uselocale(before); });
  return PlainTarReader(bytes, limit).read_all();
}

}  // namespace

Expected<std::vector<FileEntry>> read_tar(std::string_view archive, Bytes limit) {
  if (!is_compressed(archive)) return read_plain_tar(archive, limit);
  const Bytes most{limit.count + max_tar_overhead};
  const auto plain = decompress(archive, most);
  if (!plain) return failure(plain);
  if (std::ssize(*plain) > most.count) return tar_too_large(limit);
  return read_plain_tar(*plain, limit);
}

}  // namespace mayfly::compat::docker

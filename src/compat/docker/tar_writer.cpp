#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <new>

#include "compat/docker/tar.hpp"

namespace mayfly::compat::docker {
namespace {

// A tar's header has eleven octal digits for the time.
constexpr std::int64_t latest_tar_time = 077777777777;

la_ssize_t append_tar_bytes(archive* /*writer*/, void* target, const void* bytes,
                            std::size_t size) noexcept {
  try {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), size);
  } catch (...) {
    return -1;
  }
  return static_cast<la_ssize_t>(size);
}

// The format holds any entry that it is given here, so only a lack of memory can fail a step.
void require_tar_step(bool worked) {
  if (!worked) throw std::bad_alloc();
}

void write_tar_entry(archive* writer, const container::FileEntry& entry, std::uint32_t uid,
                     std::uint32_t gid) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> owner(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry* header = owner.get();
  archive_entry_set_pathname(header, entry.path.empty() ? "." : entry.path.c_str());
  archive_entry_set_perm(header, entry.mode & ALLPERMS);
  archive_entry_set_uid(header, uid);
  archive_entry_set_gid(header, gid);
  archive_entry_set_mtime(header,
                          std::clamp<std::int64_t>(entry.modified_seconds, 0, latest_tar_time), 0);

  std::string_view content;
  if (S_ISDIR(entry.mode)) {
    archive_entry_set_filetype(header, AE_IFDIR);
  } else if (S_ISLNK(entry.mode)) {
    archive_entry_set_filetype(header, AE_IFLNK);
    archive_entry_set_symlink(header, entry.link_target.c_str());
  } else {
    archive_entry_set_filetype(header, AE_IFREG);
    content = entry.content;
  }
  archive_entry_set_size(header, std::ssize(content));
  require_tar_step(archive_write_header(writer, header) >= ARCHIVE_WARN);
  if (content.empty()) return;
  require_tar_step(archive_write_data(writer, content.data(), content.size()) ==
                   std::ssize(content));
}

}  // namespace

std::string write_tar(std::span<const container::FileEntry> entries, std::uint32_t uid,
                      std::uint32_t gid) {
  std::string bytes;
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  // GNU's format holds a name of any length as its own bytes, whatever the locale.
  archive_write_set_format_gnutar(writer.get());
  // The archive ends with its two empty blocks, and no more padding.
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  require_tar_step(archive_write_open(writer.get(), &bytes, nullptr, append_tar_bytes, nullptr) ==
                   ARCHIVE_OK);
  for (const container::FileEntry& entry : entries) write_tar_entry(writer.get(), entry, uid, gid);
  require_tar_step(archive_write_close(writer.get()) == ARCHIVE_OK);
  return bytes;
}

}  // namespace mayfly::compat::docker

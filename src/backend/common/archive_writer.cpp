#include "backend/common/archive_writer.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly {
namespace {

la_ssize_t append_to_string(archive* /*writer*/, void* target, const void* bytes,
                            std::size_t size) noexcept {
  try {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), size);
  } catch (...) {
    return -1;
  }
  return static_cast<la_ssize_t>(size);
}

bool write_entry(archive* writer, const ArchiveEntry& entry) {
  using Header = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;
  const Header header(archive_entry_new(), archive_entry_free);
  const std::string& content = entry.content;
  archive_entry_set_pathname(header.get(), entry.path.c_str());
  archive_entry_set_filetype(header.get(), entry.is_folder ? AE_IFDIR : AE_IFREG);
  archive_entry_set_perm(header.get(), 0755);
  archive_entry_set_size(header.get(), std::ssize(content));
  if (archive_write_header(writer, header.get()) != ARCHIVE_OK) return false;
  return archive_write_data(writer, content.data(), content.size()) == std::ssize(content);
}

Failure cannot_write(archive* writer) {
  const char* cause = archive_error_string(writer);
  return fail("start_failed",
              "cannot write an archive: " + printable(cause == nullptr ? "no memory" : cause),
              "Check that this host has memory to spare.");
}

}  // namespace

Expected<std::string> write_archive(ArchiveFormat format,
                                    const std::vector<ArchiveEntry>& entries) {
  std::string bytes;
  using Writer = std::unique_ptr<archive, decltype(&archive_write_free)>;
  const Writer writer(archive_write_new(), archive_write_free);
  if (format == ArchiveFormat::tar) {
    archive_write_set_format_ustar(writer.get());
  } else {
    archive_write_set_format_cpio_newc(writer.get());
  }
  if (archive_write_open(writer.get(), &bytes, nullptr, append_to_string, nullptr) != ARCHIVE_OK) {
    return cannot_write(writer.get());
  }
  for (const ArchiveEntry& entry : entries) {
    if (!write_entry(writer.get(), entry)) return cannot_write(writer.get());
  }
  if (archive_write_close(writer.get()) != ARCHIVE_OK) return cannot_write(writer.get());
  return bytes;
}

}  // namespace mayfly

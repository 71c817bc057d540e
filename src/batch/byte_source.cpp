#include "batch/byte_source.hpp"

#include <archive.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <memory>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::batch {
namespace {

constexpr std::size_t archive_block_size = 64 * kib;

struct OpenInput {
  Fd file;
  std::unique_ptr<archive, int (*)(archive*)> reader{archive_read_new(), archive_read_free};
};

Failure damaged_input(const std::string& path, archive* reader) {
  const char* cause = archive_error_string(reader);
  return fail("unreadable_file",
              fmt::format("cannot read {}: {}", quote(path),
                          printable(cause == nullptr ? "it is damaged" : cause)),
              "If it is compressed, check it with `gzip --test`, and copy it again.");
}

Expected<Fd> open_regular_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for its writer.
  Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return unreadable(path);
  if (S_ISREG(status.st_mode)) return file;
  return fail("unreadable_file", fmt::format("{} is not a regular file", quote(path)),
              "Name a file, and not a folder or a pipe. It may be compressed with gzip.");
}

}  // namespace

Expected<ByteSource> open_input(const std::string& path) {
  auto file = open_regular_file(path);
  if (!file) return failure(file);
  const auto input = std::make_shared<OpenInput>();
  input->file = std::move(*file);

  archive* reader = input->reader.get();
  archive_read_support_filter_gzip(reader);
  archive_read_support_format_raw(reader);
  archive_read_support_format_empty(reader);
  if (archive_read_open_fd(reader, input->file.get(), archive_block_size) != ARCHIVE_OK) {
    return damaged_input(path, reader);
  }
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(reader, &entry);
  if (status != ARCHIVE_OK && status != ARCHIVE_EOF) return damaged_input(path, reader);

  const bool is_empty = status == ARCHIVE_EOF;
  return [input, path, is_empty](std::span<char> buffer) -> Expected<std::size_t> {
    if (is_empty) return 0;
    const la_ssize_t count = archive_read_data(input->reader.get(), buffer.data(), buffer.size());
    if (count < 0) return damaged_input(path, input->reader.get());
    return static_cast<std::size_t>(count);
  };
}

ByteSource bytes_of(int fd, const std::string& name) {
  return [fd, name](std::span<char> buffer) -> Expected<std::size_t> {
    while (true) {
      const ssize_t count = read(fd, buffer.data(), buffer.size());
      if (count >= 0) return static_cast<std::size_t>(count);
      if (errno != EINTR) return unreadable(name);
    }
  };
}

}  // namespace mayfly::batch
